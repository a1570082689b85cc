"""Boots a plan from its own files, and checks that every pair of GPUs talks over the planned paths."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from zcube.controllers.policies.registry import make_policy
from zcube.planning.folder import planned_fabric, read_plan
from zcube.testbed.emulation import frr, machine
from zcube.testbed.emulation.bare import BareNetwork
from zcube.testbed.emulation.namespaces import set_sysctls
from zcube.testbed.emulation.processes import run
from zcube.testbed.emulation.sandbox import Caller, Sandbox
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.formats.cable_table import port_text
from zcube.testbed.formats.listing import GPU_NAME, Cable, End, end_of
from zcube.testbed.formats.topologies import read_topology
from zcube.testbed.io.csvfile import read_rows
from zcube.testbed.io.textfile import open_lines, read_text
from zcube.testbed.model.fabric import Fabric, Routing, peer
from zcube.traffic.sockets.traceroute import traceroute

MAX_GPUS, MAX_SWITCHES = 128, 48
MAX_FAULTS = 10
# These make each device answer every probe, from the address of the port at which the probe arrived.
_ICMP_SYSCTLS = {"ipv4/icmp_errors_use_inbound_ifaddr": 1, "ipv4/icmp_ratemask": 0}


class _Probe(NamedTuple):
    start: End
    entered: list[End]  # the port at which the probe should enter each device
    exact: bool  # if false, switches choose by hash, so any path with the same ends and length is right


def prove(folder: Path) -> dict[str, Any]:
    summary = read_plan(folder)
    if not summary.get("prefix"):
        raise InputError(f"{folder}: this fabric does not route IP, so its plan has no configs to prove")
    fabric = planned_fabric(folder, summary)
    if fabric.gpus > MAX_GPUS or len(fabric.switches) > MAX_SWITCHES:
        raise MachineError(
            f"a proof boots at most {MAX_GPUS} GPUs and {MAX_SWITCHES} switches; plan a smaller fabric of this type"
        )
    cables = read_topology(folder / "cables.csv").cables
    configs = {
        device: read_text(folder / "configs" / f"{device}.{'sh' if node < fabric.gpus else 'conf'}", 10**7, "a config")
        for node in range(len(fabric.names))
        for device in [fabric.own_name(node)]
    }
    if mismatched := {end.device for cable in cables for end in cable[:2]} ^ configs.keys():
        raise InputError(
            f"{folder}: cables.csv and plan.json disagree about {min(mismatched)!r:.40}; write the plan again"
        )
    probes = list(_probes(fabric))
    addresses = _addresses(
        folder / "addresses.csv", {end for probe in probes for end in (probe.start, probe.entered[-1])}
    )
    machine.check_privileges(otherwise="")
    frr.check_installed()
    checked, faults = Sandbox().run(_boot_and_probe, cables, configs, addresses, probes)
    pairs = len({(probe.start.device, probe.entered[-1].device) for probe in probes})
    return {"pairs": pairs, "paths": len(probes), "paths_checked": checked, "faults": faults}


def _probes(fabric: Fabric) -> Iterator[_Probe]:
    policy = make_policy(fabric)
    for src, dst in itertools.permutations(range(fabric.gpus), 2):
        if fabric.sender(src, dst) == src:
            for route in {(route.ports[0], route.ports[-1]): route for route in policy.candidates(src, dst)}.values():
                entered = [end_of(fabric, peer(port)) for port in route.ports]
                yield _Probe(end_of(fabric, route.ports[0]), entered, fabric.routing is Routing.TWO_SWITCH)


def _addresses(path: Path, needed: set[End]) -> dict[End, str]:
    with open_lines(path) as lines:
        rows = read_rows(lines, {name: (name,) for name in ("device", "port", "address")}, may_be_empty=["port"])
        found = {
            End(row.cells["device"].lstrip("'"), port_text(row.cells["port"])): row.cells["address"].partition("/")[0]
            for row in rows
        }
        if absent := needed - found.keys():
            raise InputError(f"{min(absent)} has no address; add a row for it, or write the plan again")
    return found


def _boot_and_probe(
    caller: Caller, cables: list[Cable], configs: dict[str, str], addresses: dict[End, str], probes: list[_Probe]
) -> tuple[int, list[str]]:
    network = BareNetwork(cables)
    switches = {device: text for device, text in configs.items() if not GPU_NAME.fullmatch(device)}
    faults = [f"{switch}: {complaint}" for switch, complaint in frr.start(network, switches).items()]
    for device, text in configs.items():
        with network.inside(device):
            set_sysctls(_ICMP_SYSCTLS)
            try:
                run("sh", stdin="" if device in switches else text)
            except MachineError as error:
                faults.append(f"{device}: {str(error).partition(';')[0]}")
    if faults:
        return 0, faults[:MAX_FAULTS]
    frr.settle(network, list(switches))
    owners = {address: end for end, address in addresses.items()}
    for checked, (start, entered, exact) in enumerate(probes, 1):
        with network.inside(start.device):
            hops, arrived = traceroute(addresses[start], addresses[entered[-1]])
        seen = [owners.get(hop, End(hop, "?")) for hop in hops]
        alike = len(seen) == len(entered) and (seen[0], seen[-1]) == (entered[0], entered[-1])
        if not arrived or not (seen == entered if exact else alike):
            actual = " → ".join(map(str, [start, *seen] if arrived else [start, *seen, "lost"]))
            faults.append(f"{actual}; planned: {' → '.join(map(str, [start, *entered]))}")
            if len(faults) == MAX_FAULTS:
                return checked, faults
    return len(probes), faults

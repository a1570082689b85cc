"""Boots a plan from its own files, and checks that every pair of GPUs talks over the planned paths."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from zcube.controllers.policies.registry import make_policy
from zcube.planning.design.configs import FRR_SUFFIX, HOST_SUFFIX, PORTS_SUFFIX
from zcube.planning.design.port_names import linux_name
from zcube.planning.design.recorded import planned_fabric
from zcube.planning.folder import read_plan
from zcube.testbed.emulation import frr, machine
from zcube.testbed.emulation.bare import BareNetwork
from zcube.testbed.emulation.namespaces import set_sysctls
from zcube.testbed.emulation.processes import batch, run
from zcube.testbed.emulation.sandbox import Caller, Sandbox
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.formats.cable_table import port_text
from zcube.testbed.formats.listing import GPU_NAME, Cable, End, end_of, interface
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


class _Boot(NamedTuple):
    """What the devices are booted from."""

    cables: list[Cable]
    interfaces: dict[End, str]  # each port's name in the kernel
    frr_configs: dict[str, str]
    scripts: dict[str, str]
    switch_mtu: int | None  # set for a system whose own commands cannot run here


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
    if mismatched := {end.device for cable in cables for end in cable[:2]} ^ set(fabric.own_names or fabric.names):
        raise InputError(
            f"{folder}: cables.csv and plan.json disagree about {min(mismatched)!r:.40}; write the plan again"
        )
    probes = list(_probes(fabric))
    addresses, interfaces = _addresses(
        folder / "addresses.csv", {end for probe in probes for end in (probe.start, probe.entered[-1])}
    )
    boot = _boot_files(folder, summary["site"], fabric, cables, interfaces)
    machine.check_privileges()
    frr.check_machine()
    checked, faults = Sandbox().run(_boot_and_probe, boot, addresses, probes)
    pairs = len({(probe.start.device, probe.entered[-1].device) for probe in probes})
    return {"pairs": pairs, "paths": len(probes), "paths_checked": checked, "faults": faults}


def _boot_files(
    folder: Path, site: dict[str, Any], fabric: Fabric, cables: list[Cable], interfaces: dict[End, str]
) -> _Boot:
    def read(devices: list[str], suffix: str) -> dict[str, str]:
        return {device: read_text(folder / "configs" / (device + suffix), 10**7, "a config") for device in devices}

    gpus = [fabric.own_name(gpu) for gpu in range(fabric.gpus)]
    switches = [fabric.own_name(switch) for switch in fabric.switch_nodes]
    switch_os, mtu = site.get("switch_os", "generic"), site.get("mtu")  # early plans have no MTU, and no port scripts
    scripts = read(gpus, HOST_SUFFIX) | (read(switches, PORTS_SUFFIX) if mtu and switch_os == "generic" else {})
    in_kernel = {
        end: linux_name(interfaces.get(end) or interface(end), switch_os) for cable in cables for end in cable[:2]
    }
    return _Boot(cables, in_kernel, read(switches, FRR_SUFFIX), scripts, None if switch_os == "generic" else mtu)


def _probes(fabric: Fabric) -> Iterator[_Probe]:
    policy = make_policy(fabric)
    for src, dst in itertools.permutations(range(fabric.gpus), 2):
        if fabric.sender(src, dst) == src:
            for route in {(route.ports[0], route.ports[-1]): route for route in policy.candidates(src, dst)}.values():
                entered = [end_of(fabric, peer(port)) for port in route.ports]
                yield _Probe(end_of(fabric, route.ports[0]), entered, fabric.routing is Routing.TWO_SWITCH)


def _addresses(path: Path, needed: set[End]) -> tuple[dict[End, str], dict[End, str]]:
    """Returns the address and the interface of each port."""
    addresses, interfaces = {}, {}
    with open_lines(path) as lines:
        columns = {name: (name,) for name in ("device", "port", "interface", "address")}
        for row in read_rows(lines, columns, may_be_empty=["port", "interface"]):
            end = End(row.cells["device"].lstrip("'"), port_text(row.cells["port"]))
            addresses[end], interfaces[end] = row.cells["address"].partition("/")[0], row.cells["interface"].lstrip("'")
        if absent := needed - addresses.keys():
            raise InputError(f"{min(absent)} has no address; add a row for it, or write the plan again")
    return addresses, interfaces


def _boot(boot: _Boot) -> tuple[BareNetwork, list[str]]:
    """Starts every device. Returns the network, and what went wrong."""
    named = {end: End(end.device, name) for end, name in boot.interfaces.items()}
    network = BareNetwork([Cable(named[cable.a], named[cable.b]) for cable in boot.cables])
    faults = []
    mtus: dict[End, int] = {}
    for device in network.devices:
        with network.inside(device):
            set_sysctls(_ICMP_SYSCTLS)
            if boot.switch_mtu and not GPU_NAME.fullmatch(device):
                ports = (end.port for end in named.values() if end.device == device)
                batch("ip", (f"link set dev {port} mtu {boot.switch_mtu}" for port in ports))
            try:
                run("sh", stdin=boot.scripts.get(device, ""))
            except MachineError as error:
                faults.append(f"{device}: {str(error).partition(';')[0]}")
            mtus |= {End(device, link["ifname"]): link["mtu"] for link in json.loads(run("ip", "-json", "link"))}
    faults += [f"{switch}: {complaint}" for switch, complaint in frr.start(network, boot.frr_configs).items()]
    unequal = [
        f"{a} has MTU {mtus.get(named[a])}, but {b} has {mtus.get(named[b])}"
        for a, b, *_ in boot.cables
        if mtus.get(named[a]) != mtus.get(named[b])
    ]
    return network, faults or unequal


def _boot_and_probe(
    caller: Caller, boot: _Boot, addresses: dict[End, str], probes: list[_Probe]
) -> tuple[int, list[str]]:
    network, faults = _boot(boot)
    if faults:
        return 0, faults[:MAX_FAULTS]
    frr.settle(network, list(boot.frr_configs))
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

"""Runs the cabling check, and gives its result as plain data."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zcube.controllers.policies.registry import make_policy
from zcube.engines.registry import check_jobs, engines_that, find_engine
from zcube.planning.cabling.dumps import Neighbour
from zcube.planning.cabling.faults import find_faults
from zcube.planning.cabling.names import Names
from zcube.planning.cabling.survey import ALIASES, Survey, Wires, read_survey, survey
from zcube.planning.folder import read_plan
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.errors import InputError
from zcube.testbed.formats.listing import Cable, cables_of, end_of
from zcube.testbed.formats.topologies import read_topology
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.job import Job
from zcube.testbed.model.miswiring import Mistake, miswired


def check_dumps(plan_folder: Path, observed: Path, aliases: Path | None) -> dict[str, Any]:
    """Check LLDP dumps against the plan's cables.csv, which the user may have edited."""
    read_plan(plan_folder)
    plan = wires(read_topology(plan_folder / "cables.csv").cables)
    names = Names(plan)
    if aliases or (observed / ALIASES).is_file():
        names.read_aliases(aliases or observed / ALIASES)
    return _result(plan, read_survey(observed, names, plan, aliases), "dumps")


def check_live(fabric: Fabric, mistakes: Sequence[Mistake], seed: int, engine_name: str = "ovs") -> dict[str, Any]:
    """Miswire the fabric, and check it. On an engine without real packets, the neighbours are read off the graph."""
    engine, built = find_engine(engine_name), miswired(fabric, mistakes, seed)
    if not engine.abilities.real_packets:
        dumps, source = neighbours_in(built), "the model"
    elif not engine.abilities.controller:
        able = " or ".join(engines_that(lambda abilities: abilities.controller))
        raise InputError(
            f"miswire needs the controller's LLDP, and the {engine.name} engine has no controller; use {able}"
        )
    else:
        check_jobs(engine, [Job(make_policy(fabric), workloads=(), seed=seed, nvlink_bps=0)])
        from zcube.planning.cabling.discovery import discover  # it loads Mininet, which only Linux can

        dumps, source = Sandbox().run(discover, built), "the controller's LLDP"
    plan = wires(cables_of(fabric))
    found = survey(_in_own_names(fabric, dumps), Names(plan), plan)
    return _result(plan, found, source)


def _in_own_names(fabric: Fabric, dumps: dict[str, list[Neighbour]]) -> dict[str, list[Neighbour]]:
    """Translate the emulator's names of a custom fabric's devices and ports back into those of its file."""
    if not fabric.own_names:
        return dumps
    devices = dict(zip(fabric.names, fabric.own_names, strict=True))
    ports = {
        (fabric.names[port.node], str(port.number)): name
        for port, name in zip(fabric.ports, fabric.own_ports, strict=True)
    }

    def port(device: str, number: str) -> str:
        return ports.get((device, number), f"spare{number}")

    return {
        devices[switch]: [
            Neighbour(port(switch, near), devices[far], (port(far, names[0]),)) for near, far, names in heard
        ]
        for switch, heard in dumps.items()
    }


def neighbours_in(fabric: Fabric) -> dict[str, list[Neighbour]]:
    """The LLDP neighbours that each switch would report."""
    return {
        fabric.own_name(switch): [
            Neighbour(end_of(fabric, port).port, far.device, (far.port,))
            for port in fabric.ports_of[switch]
            for far in [end_of(fabric, peer(port))]
        ]
        for switch in fabric.switch_nodes
    }


def wires(cables: Iterable[Cable]) -> Wires:
    found: Wires = {}
    for cable in cables:
        for near, far in (cable[:2], (cable.b, cable.a)):
            if found.setdefault(near, far) != far:
                raise InputError(f"cables.csv: line {cable.line}: {near} already has a cable, to {found[near]}")
    return found


def _result(plan: Wires, found: Survey, source: str) -> dict[str, Any]:
    faults, devices = find_faults(plan, found), {end.device for end in plan}
    return {
        "source": source,
        "cables": len(plan) // 2,
        "confirmed": sum(far in found.heard.get(near, ()) for near, far in plan.items()) // 2,
        "ignored_neighbours": found.ignored,
        "unknown_dumps": found.strangers,
        "unknown_names": [
            str(end)
            for end in found.heard
            if end not in plan and (end.device not in devices or not end.port.isdecimal())
        ],
        "moves": sum(len(fault.moves) for fault in faults),
        "faults": [
            fault._asdict()
            | {"moves": [{"action": move.action, "a": move.a._asdict(), "b": move.b._asdict()} for move in fault.moves]}
            for fault in faults
        ],
    }

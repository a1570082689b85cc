"""Lab 5: checks the student's fixes for a miswired fabric, their detour, and their fabric with each switch down."""

import itertools
import re
from pathlib import Path

from zcube.controllers.policies.registry import make_policy
from zcube.planning.cabling.check import neighbours_in, wires
from zcube.planning.planner import PlanOptions, make_plan
from zcube.teaching.checks import Lab, Wrong, answers, require
from zcube.testbed.errors import located
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.formats.listing import End, cables_of, interface
from zcube.testbed.io.output import make_directory, write_text
from zcube.testbed.model.events import cables_named
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.miswiring import Mistake, miswired

_SPEC = "zcube,gpus=32,per_switch=8"
_MISTAKES = (
    Mistake(swap=("leaf3-eth2", "leaf3-eth6")),
    Mistake(swap=("leaf2-eth10", "leaf4-eth11")),
    Mistake(move="leaf7-eth12", to=15),
    Mistake(unplug="leaf6-eth4"),
)
_MAX_SWITCHES, _SWITCH_BPS = 12, 3.2e12
_STEP = re.compile(r"(swap|move|connect) (\w+):(?:swp|g\d+p)?(\d+) (\w+):(?:swp|g\d+p)?(\d+)")


def _as_built() -> Fabric:
    return miswired(build_fabric(_SPEC), _MISTAKES, 0)


def _prepare(folder: Path) -> None:
    make_plan(_SPEC, folder / "plan", False, PlanOptions())
    make_directory(folder / "dumps")
    for switch, heard in neighbours_in(_as_built()).items():
        lines = (
            f"lldp.swp{near}.via=LLDP\nlldp.swp{near}.chassis.name={device}\n"
            f"lldp.swp{near}.port.ifname={interface(End(device, port))}\n"
            for near, device, (port,) in heard
        )
        write_text(folder / "dumps" / f"{switch}.txt", "".join(lines))


def _fixes() -> None:
    fixes, cabling = answers("fixes"), wires(cables_of(_as_built()))
    for fix in fixes:
        if not (step := _STEP.fullmatch(fix)):
            raise Wrong(f"{fix!r:.60} is not a step; write it like 'move leaf1:3 leaf1:4'")
        a, b = End(step[2], step[3]), End(step[4], step[5])
        for end, needs_cable in ((a, step[1] != "connect"), (b, step[1] == "swap")):
            require(
                (end in cabling) == needs_cable, f"{fix}: {end} {'has no' if needs_cable else 'already has a'} cable"
            )
        other_end = {a: b, b: a}
        cabling = (
            cabling | other_end
            if step[1] == "connect"
            else {other_end.get(x, x): other_end.get(y, y) for x, y in cabling.items()}
        )
    plan = wires(cables_of(build_fabric(_SPEC)))
    for end in sorted(plan.keys() | cabling.keys()):
        require(
            plan.get(end) == cabling.get(end),
            f"after your fixes, {end} leads to {cabling.get(end, 'nothing')}, which is not what the plan says",
        )
    require(
        len(fixes) <= len(_MISTAKES), f"your {len(fixes)} steps fix the cabling, but {len(_MISTAKES)} steps are enough"
    )


def _detour() -> None:
    path, fabric = answers("detour"), build_fabric(_SPEC)
    require(path[0] == "g0" and path[-1] == "g8", "detour: begin with g0 and end with g8")
    require("leaf1" not in path, "detour: leaf1 is down, so choose a path that avoids it")
    require(
        not any(name.startswith("g") for name in path[1:-1]),
        "detour: GPUs never forward packets, so use only switches between g0 and g8",
    )
    with located("detour"):
        for link in itertools.pairwise(path):
            cables_named(fabric, "-".join(link))
    shortest = make_policy(fabric).without(cables_named(fabric, "leaf1")).candidates(0, 8)[0]
    require(len(path) == len(shortest.ports) + 1, "detour: your path works, but there is a shorter one")


def _survivor() -> None:
    fabric = build_fabric(*answers("fabric", 1))
    require(
        (fabric.gpus, fabric.gpus_per_server, fabric.nic_bps) == (32, 8, 400e9),
        "fabric: keep 32 GPUs, 8 to a server, with 400G NICs",
    )
    require(
        not fabric.switchless and len(fabric.switches) <= _MAX_SWITCHES,
        f"fabric: it has {len(fabric.switches)} switches, and the budget is {_MAX_SWITCHES}",
    )
    for switch in fabric.switch_nodes:
        name = fabric.names[switch]
        require(fabric.capacity_bps(switch) <= _SWITCH_BPS, f"fabric: {name} needs more than a 3.2T switch")
        policy = make_policy(fabric).without(cables_named(fabric, name))
        for src in range(fabric.gpus):
            for dst in (dst for dst in range(fabric.gpus) if not fabric.same_server(src, dst)):
                require(policy.candidates(src, dst), f"fabric: with {name} down, g{src} cannot reach g{dst}")


LAB = Lab(
    "repair",
    "Find and fix the miswired cables, then survive a leaf failure",
    ("answers.yaml",),
    {"fixes": _fixes, "detour": _detour, "a fabric that survives": _survivor},
    prepare=_prepare,
)

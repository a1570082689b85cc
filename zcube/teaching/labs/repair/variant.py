"""Each student has their own cabling mistakes, their own dead leaf, and their own cluster to design."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from zcube.controllers.policies.registry import make_policy
from zcube.planning.cabling.check import neighbours_in, wires
from zcube.planning.planner import PlanOptions, make_plan
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.formats.listing import End, cables_of, end_of, interface
from zcube.testbed.io.output import make_directory, write_csv, write_text
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.model.events import cables_named
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.miswiring import Mistake, miswired
from zcube.testbed.model.routing import Route

SPEC = "zcube,gpus=32,per_switch=8"

# GPUs on a switch, and switches in a group, for ZCubes whose switches are exactly full.
SHAPES = ((8, 2), (8, 4), (12, 2), (12, 3), (16, 2), (6, 3), (10, 5), (20, 2))

_PLAN = build_fabric(SPEC)
_PLANNED_WIRES = wires(cables_of(_PLAN))
_LEAVES = [f"leaf{number}" for number in range(1, 9)]
_GPU_PORTS, _LEAF_PORTS, _FREE_PORTS = range(1, 9), range(9, 13), range(13, 17)
_PROBE_OFFSETS = (9, 18)  # with these, the probes cross every cable in both directions


@dataclass(frozen=True)
class Cluster:
    gpus: int = 32
    per_server: int = 8
    nic_gbps: int = 400
    per_switch: int = 8  # in the ZCube that just fits the budget
    most_switches: int = 12

    @property
    def settings(self) -> str:
        return f"gpus={self.gpus},gpus_per_server={self.per_server},nic={self.nic_gbps}G"

    @property
    def switch_gbps(self) -> int:
        return self.per_switch * self.nic_gbps


@dataclass(frozen=True)
class Variant:
    mistakes: tuple[Mistake, ...]
    dead_leaf: str = "leaf1"
    pair: tuple[int, int] = (0, 8)
    loads: dict[tuple[str, str], int] = field(default_factory=dict)  # in per cent, for each direction of a link
    cluster: Cluster = field(default_factory=Cluster)

    @property
    def plan(self) -> dict[End, End]:
        return _PLANNED_WIRES

    @property
    def as_built(self) -> Fabric:
        return miswired(_PLAN, self.mistakes, 0)

    @property
    def fixes(self) -> list[str]:
        steps = []
        for mistake in self.mistakes:
            if mistake.swap:
                steps.append(f"swap {mistake.swap[0]} {mistake.swap[1]}")
            elif mistake.move:
                steps.append(f"move {_end(mistake.move).device}:{mistake.to} {mistake.move}")
            elif mistake.unplug:
                steps.append(f"connect {mistake.unplug} {_name(self.plan[_end(mistake.unplug)])}")
        return [step.replace("-eth", ":") for step in steps]

    @property
    def detours(self) -> list[list[str]]:
        """The shortest paths that are left, the least busy first."""
        (src,), (dst,) = (set(_leaves_of(gpu)) - {self.dead_leaf} for gpu in self.pair)
        between = [leaf for leaf in _group_of(self.dead_leaf) if leaf != self.dead_leaf]
        paths = [[f"g{self.pair[0]}", src, leaf, dst, f"g{self.pair[1]}"] for leaf in between]
        return sorted(paths, key=self.busiest)

    def busiest(self, path: list[str]) -> int:
        return max(self.loads.get(link, 0) for link in itertools.pairwise(path))


SHARED = Variant(
    (
        Mistake(swap=("leaf3-eth2", "leaf3-eth6")),
        Mistake(swap=("leaf2-eth10", "leaf4-eth11")),
        Mistake(move="leaf7-eth12", to=15),
        Mistake(unplug="leaf6-eth4"),
    )
)


def variant(random: Random) -> Variant:
    # The GPUs of an even leaf are one server and use NVLink, so the dead leaf is an odd one.
    mistakes, dead_leaf = _mistakes(random), random.choice(_LEAVES[::2])
    gpus = [gpu for gpu in range(_PLAN.gpus) if dead_leaf in _leaves_of(gpu)]
    src, dst = random.choice([(a, b) for a in gpus for b in gpus if not _PLAN.same_server(a, b)])
    per_switch, groups = random.choice(SHAPES)
    per_server = random.choice([size for size in (2, 4, 8) if per_switch * groups % size == 0])
    cluster = Cluster(per_switch * groups, per_server, random.choice([100, 200, 400, 800]), per_switch, 2 * groups + 1)
    links = [(a, b) for a in _LEAVES for b in _LEAVES if b not in _group_of(a)]
    printed = make_policy(_PLAN).without(cables_named(_PLAN, dead_leaf)).candidates(src, dst)[0].nodes(_PLAN)
    while True:  # until the answer is not the one that `zcube route` prints
        loads = dict(zip(links, random.sample(range(5, 96), len(links)), strict=True))
        drawn = Variant(mistakes, dead_leaf, (src, dst), loads, cluster)
        if drawn.detours[0] != printed:
            return drawn


def prepare(variant: Variant, folder: Path) -> None:
    with collected_remarks(pass_on=False):  # the planner's advice is about real switches
        make_plan(SPEC, folder / "plan", False, PlanOptions())
    if not variant.loads:
        _write_dumps(variant.as_built, folder / "dumps")
        return
    cabling, policy, probes = wires(cables_of(variant.as_built)), make_policy(_PLAN), []
    for src, offset in itertools.product(range(_PLAN.gpus), _PROBE_OFFSETS):
        probes += policy.candidates(src, (src + offset) % _PLAN.gpus)
    write_text(folder / "probes.txt", "".join(_failed_probe(route, cabling) for route in probes))
    lit = {leaf: sorted(int(end.port) for end in cabling if end.device == leaf) for leaf in _LEAVES}
    write_text(folder / "lights.txt", "".join(f"{leaf}: {' '.join(map(str, lit[leaf]))}\n" for leaf in _LEAVES))
    write_csv(folder / "loads.csv", ("from", "to", "load_percent"), [(*link, x) for link, x in variant.loads.items()])


def _mistakes(random: Random) -> tuple[Mistake, ...]:
    """Two swaps, a move and a missing cable. No GPU, and no cable between leaves, is in two of them."""
    while True:
        leaf = random.choice(_LEAVES)
        at_gpus = [End(leaf, str(port)) for port in random.sample(_GPU_PORTS, 2)]
        leaves = random.sample(_group_of(random.choice(_LEAVES)), 2)
        at_leaves = list(map(End, leaves, map(str, random.sample(_LEAF_PORTS, 2))))
        moved = End(random.choice(_LEAVES), str(random.choice(_LEAF_PORTS)))
        missing = End(random.choice(_LEAVES), str(random.choice(_GPU_PORTS)))
        gpus = {_PLANNED_WIRES[end].device for end in (*at_gpus, missing)}
        if len(gpus) == 3 and not {moved, _PLANNED_WIRES[moved]} & set(at_leaves):
            return (
                Mistake(swap=(_name(at_gpus[0]), _name(at_gpus[1]))),
                Mistake(swap=(_name(at_leaves[0]), _name(at_leaves[1]))),
                Mistake(move=_name(moved), to=random.choice(_FREE_PORTS)),
                Mistake(unplug=_name(missing)),
            )


def _failed_probe(route: Route, cabling: dict[End, End]) -> str:
    """Describes the probe in a line, unless it arrived. A switch that the plan does not expect drops it."""
    planned, start = route.nodes(_PLAN), end_of(_PLAN, route.ports[0])
    seen = [planned[0]]
    for port in route.ports:
        if seen != planned[: len(seen)] or not (far := cabling.get(end_of(_PLAN, port))):
            break
        seen.append(far.device)
    if seen == planned:
        return ""
    ending = f"arrived at {seen[-1]}" if len(seen) == len(planned) else "lost"
    return f"from {start.device} port {start.port} to {planned[-1]}: {' → '.join(seen[:3])}, {ending}\n"


def _write_dumps(fabric: Fabric, folder: Path) -> None:
    make_directory(folder)
    for switch, heard in neighbours_in(fabric).items():
        lines = (
            f"lldp.swp{near}.via=LLDP\nlldp.swp{near}.chassis.name={device}\n"
            f"lldp.swp{near}.port.ifname={interface(End(device, port))}\n"
            for near, device, (port,) in heard
        )
        write_text(folder / f"{switch}.txt", "".join(lines))


def _leaves_of(gpu: int) -> list[str]:
    return [_PLAN.names[_PLAN.far_node(port)] for port in _PLAN.ports_of[gpu]]


def _group_of(leaf: str) -> list[str]:
    return _LEAVES[_LEAVES.index(leaf) % 2 :: 2]


def _name(end: End) -> str:
    return f"{end.device}-eth{end.port}"


def _end(name: str) -> End:
    return End(*name.split("-eth"))

"""Chooses which switches of an old fabric are reused as which switches of a new one."""

from collections import Counter, defaultdict
from typing import NamedTuple

from zcube.planning.design.boxes import box_sizes_bps
from zcube.testbed.model.fabric import Fabric, peer

_SPINE_KEEP_INTERVAL = 4  # every fourth spine stays in the old fabric for as long as possible


class Place(NamedTuple):
    """A port's physical place, as a range of its device's bandwidth.

    Port numbers cannot be compared between fabrics, because they change with the speeds of the other ports.
    """

    node: int
    first_bps: int
    rate_bps: int

    def overlaps(self, other: "Place") -> bool:
        return self.first_bps < other.first_bps + other.rate_bps and other.first_bps < self.first_bps + self.rate_bps


def places(fabric: Fabric) -> dict[int, Place]:
    """Returns the place of each port. In a switchless fabric, a router's ports count as ports of its GPU."""
    found = {}
    for node, ports in enumerate(fabric.ports_of):
        gpu, used_bps = fabric.gpu_of(node), 0
        if fabric.switchless:  # leave out the link between a GPU and its router, which is not a cable
            ports = ports[:0] if node < fabric.gpus else ports[1:]
        for port in ports:
            found[port] = Place(node if gpu is None else gpu, used_bps, round(fabric.ports[port].rate_bps))
            used_bps += found[port].rate_bps
    return found


def first_needed(fabric: Fabric, gpu_stages: list[int], last: int) -> dict[int, int]:
    """Returns the first stage that needs each node: the earliest stage of any GPU below it.

    A fat-tree's top tier is instead spread evenly over the stages.
    """
    stages = dict(enumerate(gpu_stages[: fabric.gpus]))
    for tier in fabric.tiers:
        stages |= {
            switch: min(stages[far] for far in map(fabric.far_node, fabric.ports_of[switch]) if far in stages)
            for switch in tier
        }
    tops: dict[int, list[int]] = defaultdict(list)
    for switch in fabric.tiers[-1] if len(fabric.tiers) > 1 else ():
        tops[fabric.islands[switch]].append(switch)
    for top in tops.values():
        for index, switch in enumerate(top):
            stages[switch] = max(stages[switch], 1 + index * last // len(top))
    return stages


def reused_switches(old: Fabric, new: Fabric, gpu_stages: list[int]) -> dict[int, int]:
    """Returns, for each new switch that can reuse an old one, that old switch."""
    old_bps, new_bps = box_sizes_bps(old), box_sizes_bps(new)

    def fits(old_switch: int, new_switch: int) -> bool:
        return old_bps[old.role(old_switch)] >= new_bps[new.role(new_switch)]

    reused: dict[int, int] = {}
    free = dict.fromkeys(old.boxed_switches)
    old_places, new_places = places(old), places(new)
    facing = {old_places[port]: old_places[peer(port)] for port in old_places}
    for tier in new.tiers if free and new.boxed_switches else ():
        # First reuse the switches that can keep at least half of their cables to the tier below.
        kept_cables: Counter[tuple[int, int]] = Counter()
        cables_below: Counter[int] = Counter()
        for switch, port in ((node, port) for node in tier for port in new.ports_of[node]):
            far = new_places[peer(port)]
            if far.node < min(old.gpus, new.gpus) or far.node in reused:
                cables_below[switch] += 1
                if old_end := facing.get(far._replace(node=reused.get(far.node, far.node))):
                    kept_cables[switch, old_end.node] += 1 if old_end[1:] == new_places[port][1:] else 0
        for (switch, old_node), count in kept_cables.most_common():
            if (
                2 * count >= cables_below[switch]
                and switch not in reused
                and old_node in free
                and fits(old_node, switch)
            ):
                reused[switch] = old_node
                del free[old_node]

    # Then give each other new switch the old one that is free soonest. An idle one is taken before a spare spine.
    last_needed = _last_needed(old, gpu_stages)
    needed = first_needed(new, gpu_stages, max(gpu_stages))
    for switch in sorted(set(new.boxed_switches) - reused.keys(), key=lambda switch: (needed[switch], switch)):
        if fitting := [old_switch for old_switch in free if fits(old_switch, switch)]:
            stage = needed[switch]
            reused[switch] = min(
                fitting,
                key=lambda old_switch: max(last_needed[old_switch], stage) if last_needed[old_switch] else stage + 0.5,
            )
            del free[reused[switch]]
    return reused


def _last_needed(old: Fabric, gpu_stages: list[int]) -> dict[int, int]:
    """Returns the last stage in which the old fabric needs each switch, or 0 for a spine that it can spare."""
    last_needed: dict[int, int] = defaultdict(int)
    for gpu in range(old.gpus):
        for port in old.ports_of[gpu]:
            last_needed[old.far_node(port)] = gpu_stages[gpu]
    for tier in old.tiers[1:]:
        alike: dict[int, list[int]] = defaultdict(list)
        for switch in tier:
            group = old.islands[switch] if tier is old.tiers[-1] else old.far_node(old.ports_of[switch][0])
            alike[group].append(switch)
        for switches in alike.values():
            last_needed |= dict.fromkeys(switches[::_SPINE_KEEP_INTERVAL], max(gpu_stages) + 1)
    return last_needed

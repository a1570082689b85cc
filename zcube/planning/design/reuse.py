"""Which of an old fabric's switches become which of a new one's."""

from collections import Counter, defaultdict
from typing import NamedTuple

from zcube.planning.design.boxes import box_sizes_bps
from zcube.testbed.model.fabric import Fabric, peer

_KEPT_OF_UPPER = 4  # one in so many spines stays with the old fabric for as long as it can


class Place(NamedTuple):
    """A port as a stretch of its device's lanes, since a port's number changes with its neighbours' speeds."""

    node: int
    first_bps: int
    rate_bps: int

    def overlaps(self, other: "Place") -> bool:
        return self.first_bps < other.first_bps + other.rate_bps and other.first_bps < self.first_bps + self.rate_bps


def places(fabric: Fabric) -> dict[int, Place]:
    """By port. A router's ports are its GPU's."""
    found = {}
    for node, ports in enumerate(fabric.ports_of):
        gpu, used_bps = fabric.gpu_of(node), 0
        for port in () if fabric.switchless and node < fabric.gpus else ports[fabric.switchless :]:
            found[port] = Place(node if gpu is None else gpu, used_bps, round(fabric.ports[port].rate_bps))
            used_bps += found[port].rate_bps
    return found


def first_needed(fabric: Fabric, gpu_stages: list[int], last: int) -> dict[int, int]:
    """For each node, the first stage with a GPU beneath it. A fat-tree's top tier comes a share at a time."""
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
    """The old switch for each new one that has one."""
    old_bps, new_bps = box_sizes_bps(old), box_sizes_bps(new)

    def fits(was: int, becomes: int) -> bool:
        return old_bps[old.role(was)] >= new_bps[new.role(becomes)]

    reused: dict[int, int] = {}
    free = dict.fromkeys(old.boxed_switches)
    old_places, new_places = places(old), places(new)
    facing = {old_places[port]: old_places[peer(port)] for port in old_places}
    for tier in new.tiers if free and new.boxed_switches else ():
        # First those that keep at least half of their cables to the tier beneath.
        votes: Counter[tuple[int, int]] = Counter()
        beneath: Counter[int] = Counter()
        for switch, port in ((node, port) for node in tier for port in new.ports_of[node]):
            far = new_places[peer(port)]
            if far.node < min(old.gpus, new.gpus) or far.node in reused:
                beneath[switch] += 1
                if was := facing.get(far._replace(node=reused.get(far.node, far.node))):
                    votes[switch, was.node] += was[1:] == new_places[port][1:]
        for (switch, was_node), count in votes.most_common():
            if 2 * count >= beneath[switch] and switch not in reused and was_node in free and fits(was_node, switch):
                reused[switch] = was_node
                del free[was_node]

    missed = _when_missed(old, gpu_stages)
    needed = first_needed(new, gpu_stages, max(gpu_stages))
    for switch in sorted(set(new.boxed_switches) - reused.keys(), key=lambda switch: (needed[switch], switch)):
        if fitting := [was for was in free if fits(was, switch)]:
            reused[switch] = min(fitting, key=lambda was: max(missed[was], needed[switch] + 0.5 * (not missed[was])))
            del free[reused[switch]]
    return reused


def _when_missed(old: Fabric, gpu_stages: list[int]) -> dict[int, int]:
    """The last stage in which the old fabric needs each switch; 0 for the spines that it can spare."""
    missed: dict[int, int] = defaultdict(int)
    for gpu in range(old.gpus):
        for port in old.ports_of[gpu]:
            missed[old.far_node(port)] = gpu_stages[gpu]
    for tier in old.tiers[1:]:
        alike: dict[int, list[int]] = defaultdict(list)
        for switch in tier:
            alike[old.far_node(old.ports_of[switch][0]) if tier is not old.tiers[-1] else old.islands[switch]].append(
                switch
            )
        for switches in alike.values():
            missed |= dict.fromkeys(switches[::_KEPT_OF_UPPER], max(gpu_stages) + 1)
    return missed

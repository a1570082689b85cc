"""Shortest paths on any fabric.

A switch's output port depends only on the receiving NIC port and the lane. If the emulator has enough lanes for all
shortest paths, each lane is one path. If not, the lane picks the leaf's uplink, and higher switches hash the lane.
"""

import itertools
import zlib
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from zcube.controllers.policies.paths.base import Paths
from zcube.testbed.emulation.addresses import MAX_LANES
from zcube.testbed.errors import InputError
from zcube.testbed.model.distances import UNREACHABLE, switch_distances
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.routing import Route

MAX_SWITCH_HOPS = 60  # frames start with a time to live of 64


class EqualCost(Paths):
    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self._distances = switch_distances(fabric)
        if self._distances[self._distances < UNREACHABLE].max() >= MAX_SWITCH_HOPS:
            raise InputError(f"some paths cross over {MAX_SWITCH_HOPS} switches; add cables")
        self._links = {
            switch: np.array([port for port in fabric.ports_of[switch] if fabric.tier(port) == "fabric"], dtype=int)
            for switch in fabric.switch_nodes
        }
        self._far = np.array([fabric.far_node(port) - fabric.gpus for port in range(len(fabric.ports))])
        self._leaves = set(fabric.leaves)
        self._nearer: dict[tuple[int, int], list[int]] = {}
        self._counts: dict[tuple[int, int], int] = {}
        samples = (fabric.leaves[0], fabric.leaves[-1])
        self._every_path = all(self._count(leaf, target) <= MAX_LANES for target in samples for leaf in fabric.leaves)

    @cached_property
    def lanes(self) -> int:
        """The most lanes that two leaves need. Acknowledgements use their data's lane, so all lanes lead everywhere."""
        return max(itertools.starmap(self._distinct_lanes, itertools.product(self._leaves, repeat=2)))

    def ways(self, leaf: int, dst: int) -> int:
        return self.lanes * len(self.fabric.last_hops(leaf, dst))

    def way(self, leaf: int, dst: int, index: int) -> Route:
        last_hops = self.fabric.last_hops(leaf, dst)
        lane, entry = divmod(index, len(last_hops))
        return Route(self._follow(leaf, last_hops[entry], lane), lane)

    def _exits(self, src: int, dst: int) -> list[tuple[int, Sequence[int]]]:
        """Pair each sending port with a different receiving port, so that one transfer can fill both NICs."""
        fabric = self.fabric
        near, far = ([fabric.far_node(port) for port in fabric.ports_of[gpu]] for gpu in (src, dst))
        pairings = _best_pairings(tuple(tuple(self._distance(a, b) for b in far) for a in near))
        exits: list[tuple[int, Sequence[int]]] = []
        for port, leaf, entry in zip(fabric.ports_of[src], near, pairings[(src + dst) % len(pairings)], strict=True):
            last_hops = fabric.last_hops(leaf, dst)
            if bond := [index for index, hop in enumerate(last_hops) if fabric.ports[hop].node == far[entry]]:
                lanes = range(self._distinct_lanes(leaf, far[entry]))
                exits.append((port, [lane * len(last_hops) + index for lane in lanes for index in bond]))
        return exits

    def acknowledgements(self, route: Route) -> Sequence[int]:
        return self._follow(self.fabric.ports[route.ports[-1]].node, peer(route.ports[0]), route.lane)

    def _follow(self, switch: int, last_hop: int, lane: int) -> tuple[int, ...]:
        target, ports = self.fabric.ports[last_hop].node, []
        while switch != target:
            choices = self._choices(switch, target)
            if self._every_path:
                turn = lane // (self._count(switch, target) // len(choices))
            else:
                turn = lane if switch in self._leaves else _mixed(switch, last_hop, lane)
            ports.append(choices[turn % len(choices)])
            switch = self.fabric.far_node(ports[-1])
        return (*ports, last_hop)

    def _distinct_lanes(self, leaf: int, target: int) -> int:
        return self._count(leaf, target) if self._every_path else max(1, len(self._choices(leaf, target)))

    def _distance(self, a: int, b: int) -> int:
        return int(self._distances[a - self.fabric.gpus, b - self.fabric.gpus])

    def _choices(self, switch: int, target: int) -> list[int]:
        if (switch, target) not in self._nearer:
            links, distances = self._links[switch], self._distances[target - self.fabric.gpus]
            self._nearer[switch, target] = links[distances[self._far[links]] < self._distance(switch, target)].tolist()
        return self._nearer[switch, target]

    def _count(self, switch: int, target: int) -> int:
        """How many lanes cover every path to the target. If the next switches are alike, that is one for each path."""
        if (switch, target) not in self._counts:
            choices = self._choices(switch, target)
            onward = (self._count(far, target) for far in set(map(self.fabric.far_node, choices)))
            self._counts[switch, target] = len(choices) * max(onward) if choices else 1
        return self._counts[switch, target]


def _mixed(*numbers: int) -> int:
    return zlib.crc32(str(numbers).encode()) * 2_654_435_761 >> 24


@lru_cache(maxsize=1024)
def _best_pairings(distances: tuple[tuple[int, ...], ...]) -> list[tuple[int, ...]]:
    """The best ways to give each sending port a receiving port: most pairs connected, then the shortest paths."""

    def cost(pairing: tuple[int, ...]) -> tuple[int, int, int]:
        joined = [row[entry] for row, entry in zip(distances, pairing, strict=True) if row[entry] < UNREACHABLE]
        return -len(joined), max(joined, default=0), sum(joined)

    costs = {pairing: cost(pairing) for pairing in itertools.permutations(range(len(distances)))}
    best = min(costs.values())
    return [pairing for pairing in costs if costs[pairing] == best]

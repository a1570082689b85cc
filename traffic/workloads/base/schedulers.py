"""Schedulers choose the decode GPUs that receive a request's KV cache.

Each scheduler is a cost function. The cheapest receiver wins; a cost of zero ends the search.
"""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from typing import Literal

from zcube.testbed.model.workload import WorkloadNetwork
from zcube.traffic.workloads.base.dealing import deal

MAX_CANDIDATES = 1024  # at most this many receivers with room are compared for one request

GpuGroup = Sequence[int]  # the GPUs that together send, or receive, one request's cache
SchedulerName = Literal["random", "path-aware", "rail-aware"]
# The arguments are the network, the sender, the receiver, and the number of caches being sent to that receiver.
Cost = Callable[[WorkloadNetwork, int, int, int], float]


def _no_preference(network: WorkloadNetwork, src: int, dst: int, caches_incoming: int) -> float:
    return 0


def _path_aware(network: WorkloadNetwork, src: int, dst: int, caches_incoming: int) -> float:
    """Prefer the least overloaded paths. This suits fabrics whose paths are fixed, and so known in advance."""
    return network.crowding(src, dst) - 1


def _rail_aware(network: WorkloadNetwork, src: int, dst: int, caches_incoming: int) -> float:
    """Prefer an idle NIC, then the sender's leaf, then its rail. This suits ECMP, whose paths are not known."""
    fabric = network.fabric
    src_neighbours, dst_neighbours = ({fabric.far_node(port) for port in fabric.ports_of[gpu]} for gpu in (src, dst))
    same_rail = (src - dst) % fabric.gpus_per_server == 0
    if src_neighbours & dst_neighbours:
        distance = 0
    elif same_rail:
        distance = 1
    else:
        distance = 2
    return 3 * caches_incoming + distance


COSTS: dict[SchedulerName, Cost] = {"random": _no_preference, "path-aware": _path_aware, "rail-aware": _rail_aware}


class ReceiverChooser:
    """Chooses a group of decode GPUs for each request of one run. The caller keeps the two counts up to date."""

    def __init__(self, groups: Sequence[GpuGroup], scheduler: SchedulerName) -> None:
        self.caches_held = [0] * len(groups)  # for each group, the caches that it has reserved room for
        self.caches_incoming = [0] * len(groups)  # how many of those have not yet arrived
        self._groups = groups
        self._cost = COSTS[scheduler]

    def choose(
        self,
        network: WorkloadNetwork,
        shards: Sequence[tuple[int, int]],
        has_room: Callable[[int], bool],
        rng: random.Random,
        drawn: int | None = None,
    ) -> int | None:
        """Return the index of the cheapest group that has room, or None if the request must wait.

        Each of `shards` is a sending GPU and a rank in the receiving group. `drawn` is the group that was drawn at
        random for the request in advance; it wins a tie.
        """

        def cost_of(group: int) -> float:
            pairs = ((src, self._groups[group][rank]) for src, rank in shards)
            return sum(
                self._cost(network, *pair, self.caches_incoming[group]) if network.reaches(*pair) else math.inf
                for pair in pairs
            )

        groups = range(len(self._groups))
        order = itertools.chain([] if drawn is None else [drawn], itertools.islice(deal(groups, rng), len(groups)))
        best, lowest_cost = None, math.inf
        for group in itertools.islice(filter(has_room, order), MAX_CANDIDATES):
            cost = cost_of(group)
            if best is None or cost < lowest_cost:
                best, lowest_cost = group, cost
            if lowest_cost <= 1e-9:
                break
        # If no group with room can be reached, wait for a reachable one to free a cache.
        worth_waiting = (self.caches_held[group] and cost_of(group) < math.inf for group in groups)
        return None if lowest_cost == math.inf and any(worth_waiting) else best

"""Chooses where a cache goes, by what each scheduler thinks it costs to send it there. Zero cannot be bettered."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from typing import Literal

from zcube.testbed.model.workload import WorkloadNetwork
from zcube.traffic.workloads.base.dealing import deal

MOST_CONSIDERED = 1024  # receivers with room, for one request

Unit = Sequence[int]  # GPUs that send, or receive, one request together
SchedulerName = Literal["random", "path-aware", "rail-aware"]
Cost = Callable[
    [WorkloadNetwork, int, int, int], float
]  # of a sender, a receiver, and the transfers on their way to it


def _blind(network: WorkloadNetwork, src: int, dst: int, incoming: int) -> float:
    return 0


def _path_aware(network: WorkloadNetwork, src: int, dst: int, incoming: int) -> float:
    """Where paths are fixed, it is known beforehand which links a transfer would meet others on."""
    return network.crowding(src, dst) - 1


def _rail_aware(network: WorkloadNetwork, src: int, dst: int, incoming: int) -> float:
    """Under ECMP paths are not known. Prefer an idle NIC, then the sender's own leaf, then its rail."""
    fabric = network.fabric
    near, far = ({fabric.far_node(port) for port in fabric.ports_of[gpu]} for gpu in (src, dst))
    same_rail = (src - dst) % fabric.gpus_per_server == 0
    return 3 * incoming + (0 if near & far else 1 if same_rail else 2)


COSTS: dict[SchedulerName, Cost] = {"random": _blind, "path-aware": _path_aware, "rail-aware": _rail_aware}


class Receivers:
    """The decode side of one run. Its user keeps the counts."""

    def __init__(self, units: Sequence[Unit], scheduler: SchedulerName) -> None:
        self.caches = [0] * len(units)  # that each holds room for
        self.incoming = [0] * len(units)  # those of them that are on their way
        self._units = units
        self._cost = COSTS[scheduler]

    def choose(
        self,
        network: WorkloadNetwork,
        shards: Sequence[tuple[int, int]],
        has_room: Callable[[int], bool],
        rng: random.Random,
        drawn: int | None = None,
    ) -> int | None:
        """A unit for a request whose shards are each a sending GPU and a receiving rank, or None to wait.

        A unit that was `drawn` for the request beforehand wins a tie.
        """

        def cost_of(unit: int) -> float:
            pairs = ((src, self._units[unit][rank]) for src, rank in shards)
            return sum(
                self._cost(network, *pair, self.incoming[unit]) if network.reaches(*pair) else math.inf
                for pair in pairs
            )

        units = range(len(self._units))
        order = itertools.chain([] if drawn is None else [drawn], itertools.islice(deal(units, rng), len(units)))
        best, lowest = None, math.inf
        for unit in itertools.islice(filter(has_room, order), MOST_CONSIDERED):
            cost = cost_of(unit)
            if best is None or cost < lowest:
                best, lowest = unit, cost
            if lowest <= 1e-9:
                break
        worth_waiting = (self.caches[unit] and cost_of(unit) < math.inf for unit in units)
        return None if lowest == math.inf and any(worth_waiting) else best

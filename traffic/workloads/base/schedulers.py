"""Schedulers choose the decode GPUs that receive a request's KV cache. Each is a function that gives a GPU's cost."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import NamedTuple, TypeVar

from zcube.testbed.errors import InputError
from zcube.testbed.model.workload import WorkloadNetwork
from zcube.testbed.plugins.functions import AnyFunction, Function
from zcube.testbed.plugins.registry import Registry
from zcube.traffic.workloads.base.candidate import Candidate
from zcube.traffic.workloads.base.dealing import deal

MAX_CANDIDATES = 1024  # at most this many receivers with room are compared for one request

GpuGroup = Sequence[int]  # the GPUs that together send, or receive, one request's cache
Cost = TypeVar("Cost", bound=Callable[[Candidate], float])


class Scheduler(NamedTuple):
    name: str
    lowest_cost: float | None
    function: Function


SCHEDULERS = Registry[Scheduler]("scheduler")


def scheduler(name: str, *, lowest_cost: float | None = None) -> Callable[[Cost], Cost]:
    """Return a decorator that adds a function as the scheduler `name`.

    The function takes a `zcube.Candidate` and returns its cost, a number. The candidate with the lowest cost receives
    the request. If no cost can be below some value, give that value as `lowest_cost`. The first candidate with that
    cost then ends the search, which saves time on a large cluster.
    """
    name = SCHEDULERS.checked_name(name)

    def register(decorated: Cost) -> Cost:
        SCHEDULERS.register(name, decorated, partial(_scheduler, name, lowest_cost), lowest_cost=lowest_cost)
        return decorated

    return register


def _scheduler(name: str, lowest_cost: float | None, decorated: AnyFunction, function: Function) -> Scheduler:
    return Scheduler(name, None if lowest_cost is None else float(lowest_cost), function)


@scheduler("random", lowest_cost=0)
def _no_preference(candidate: Candidate) -> float:
    return 0


@scheduler("path-aware", lowest_cost=0)
def _path_aware(candidate: Candidate) -> float:
    """Prefer the least overloaded paths. This suits fabrics whose paths are fixed, and so known in advance."""
    return candidate.crowding - 1


@scheduler("rail-aware", lowest_cost=0)
def _rail_aware(candidate: Candidate) -> float:
    """Prefer an idle NIC, then the sender's leaf, then its rail. This suits ECMP, whose paths are not known."""
    distance = 0 if candidate.same_leaf else 1 if candidate.same_rail else 2
    return 3 * candidate.caches_incoming + distance


RANDOM = SCHEDULERS["random"]


class ReceiverChooser:
    """Chooses a group of decode GPUs for each request of one run. The caller keeps the two counts up to date."""

    def __init__(self, groups: Sequence[GpuGroup], scheduler: Scheduler) -> None:
        self.caches_held = [0] * len(groups)  # for each group, the caches that it has reserved room for
        self.caches_incoming = [0] * len(groups)  # how many of those have not yet arrived
        self._groups = groups
        self._scheduler = scheduler
        self._cost = scheduler.function.load()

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

        def pairs_of(group: int) -> list[tuple[int, int]]:
            return [(src, self._groups[group][rank]) for src, rank in shards]

        def can_reach(group: int) -> bool:
            return all(itertools.starmap(network.reaches, pairs_of(group)))

        def cost_of(group: int) -> float:
            counts = self.caches_held[group], self.caches_incoming[group]
            return sum(_checked(self._cost(Candidate(*pair, *counts, rng, network))) for pair in pairs_of(group))

        groups, floor = range(len(self._groups)), self._scheduler.lowest_cost
        order = itertools.chain([] if drawn is None else [drawn], itertools.islice(deal(groups, rng), len(groups)))
        best, lowest = None, (True, math.inf)  # whether it is cut off, and its cost
        with self._scheduler.function.guard(f"the scheduler {self._scheduler.name}"):
            for group in itertools.islice(filter(has_room, order), MAX_CANDIDATES):
                cost = (False, cost_of(group)) if can_reach(group) else (True, math.inf)
                if best is None or cost < lowest:
                    best, lowest = group, cost
                if floor is not None and lowest[1] <= floor * len(shards) + 1e-9:
                    break
        # If no group with room can be reached, wait for a reachable one to free a cache.
        worth_waiting = (self.caches_held[group] and can_reach(group) for group in groups)
        return None if lowest[0] and any(worth_waiting) else best


def _checked(cost: object) -> float:
    if not isinstance(cost, int | float | Real) or math.isnan(cost):
        raise InputError(f"it returned {cost!r:.60}; return the candidate's cost, as a number")
    return float(cost)

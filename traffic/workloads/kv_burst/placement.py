"""A schedule whose receivers are chosen as each request starts, among the decode GPUs that have room."""

import math
import random
from collections import deque
from functools import partial
from typing import NamedTuple

from zcube.testbed.model.workload import Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import Receivers, SchedulerName, Unit
from zcube.traffic.workloads.common.schedule import Schedule

Request = list[Transfer]


class DecodePool(NamedTuple):
    """Where a request's cache could go instead. A request is one transfer for each GPU of a unit."""

    units: list[Unit]
    slots: int | None  # caches that a unit has room for
    decode_s: float  # for which a cache keeps its slot after it has arrived


def with_scheduler(schedule: Schedule, pool: DecodePool, seed: int, scheduler: SchedulerName) -> Workload:
    """The schedule itself, if its receivers were drawn at random and always have room."""
    return schedule if scheduler == "random" and not pool.slots else _Placed(schedule, pool, scheduler, seed)


class _Placed(Workload):
    """Requests wait in order of arrival while no decode GPU has room."""

    def __init__(self, schedule: Schedule, pool: DecodePool, scheduler: SchedulerName, seed: int) -> None:
        self._starts = schedule.starts
        self._first_id = schedule.starts[0][1].id
        self._pool = pool
        self._width = len(pool.units[0])
        self._unit_of = {gpu: index for index, unit in enumerate(pool.units) for gpu in unit}
        self._scheduler = scheduler
        self._seed = seed

    def begin(self, network: WorkloadNetwork) -> None:
        self._waiting: deque[tuple[float, Request]] = deque()
        self._receivers = Receivers(self._pool.units, self._scheduler)
        self._shards_left: dict[int, int] = {}  # by request
        # Requests that arrive together are placed in order of sender. Neighbours compete for the same links, and
        # taking them one after another leaves fewer bad choices for the last.
        firsts = range(0, len(self._starts), self._width)
        for first in sorted(firsts, key=lambda first: (self._starts[first][0], self._starts[first][1].src)):
            request = [transfer for _, transfer in self._starts[first : first + self._width]]
            network.call_at(self._starts[first][0], partial(self._arrive, network, request))

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._end(network, transfer, self._pool.decode_s)

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._end(network, transfer, 0.0)

    def _arrive(self, network: WorkloadNetwork, request: Request) -> None:
        self._waiting.append((network.now_s, request))
        if len(self._waiting) == 1:
            self._admit(network)

    def _admit(self, network: WorkloadNetwork) -> None:
        while self._waiting and (unit := self._choose(network, self._waiting[0][1])) is not None:
            arrived_s, request = self._waiting.popleft()
            self._receivers.caches[unit] += 1
            self._receivers.incoming[unit] += 1
            self._shards_left[self._number(request[0])] = self._width
            for transfer, dst in zip(request, self._pool.units[unit], strict=True):
                network.send(transfer._replace(dst=dst), network.now_s - arrived_s)

    def _choose(self, network: WorkloadNetwork, request: Request) -> int | None:
        return self._receivers.choose(
            network,
            [(transfer.src, rank) for rank, transfer in enumerate(request)],
            lambda unit: self._receivers.caches[unit] < (self._pool.slots or math.inf),
            random.Random(f"{self._seed}/scheduler/{self._number(request[0])}"),
            drawn=self._unit_of[request[0].dst],
        )

    def _end(self, network: WorkloadNetwork, transfer: Transfer, held_for_s: float) -> None:
        number, unit = self._number(transfer), self._unit_of[transfer.dst]
        self._shards_left[number] -= 1
        if not self._shards_left[number]:
            del self._shards_left[number]
            self._receivers.incoming[unit] -= 1
            network.call_at(network.now_s + held_for_s, partial(self._release, network, unit))

    def _release(self, network: WorkloadNetwork, unit: int) -> None:
        self._receivers.caches[unit] -= 1
        self._admit(network)

    def _number(self, transfer: Transfer) -> int:
        return (transfer.id - self._first_id) // self._width

"""A schedule whose receivers are chosen as each request starts, among the decode GPUs that have room."""

import math
import random
from collections import deque
from functools import partial
from typing import NamedTuple

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.workload import Planned, Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import RANDOM, GpuGroup, ReceiverChooser, Scheduler
from zcube.traffic.workloads.common.schedule import Schedule

Request = list[Transfer]


class DecodePool(NamedTuple):
    """The decode GPUs that a scheduler chooses among. A request is one transfer to each GPU of a group."""

    groups: list[GpuGroup]
    slots: int | None  # how many caches a group has room for; None means no limit
    decode_s: float  # how long a cache keeps its slot after it has arrived


def with_scheduler(schedule: Schedule, pool: DecodePool, seed: int, scheduler: Scheduler) -> Workload:
    """Return a workload that plays the schedule, with receivers chosen by `scheduler`.

    The schedule's receivers are already random. So with `random` and no limit on room, it is returned unchanged.
    """
    if scheduler == RANDOM and not pool.slots:
        return schedule
    return _ScheduleWithPlacement(schedule, pool, scheduler, seed)


class _ScheduleWithPlacement(Workload):
    """Chooses each request's receiver as it arrives. While no receiver has room, requests wait in order."""

    def __init__(self, schedule: Schedule, pool: DecodePool, scheduler: Scheduler, seed: int) -> None:
        self._starts = schedule.starts
        self._first_id = schedule.starts[0][1].id
        self._pool = pool
        self._group_size = len(pool.groups[0])
        self._group_of = {gpu: index for index, group in enumerate(pool.groups) for gpu in group}
        self._scheduler = scheduler
        self._seed = seed

    def planned(self, fabric: Fabric) -> Planned:
        return Schedule(self._starts).planned(fabric)

    def begin(self, network: WorkloadNetwork) -> None:
        self._waiting: deque[tuple[float, Request]] = deque()
        self._chooser = ReceiverChooser(self._pool.groups, self._scheduler)
        self._shards_left: dict[int, int] = {}  # by request number
        # Requests that arrive together are placed in order of sender. Neighbours compete for the same links, and
        # placing them one after another leaves fewer bad choices for the last requests.
        first_shards = range(0, len(self._starts), self._group_size)
        for first in sorted(first_shards, key=lambda first: (self._starts[first][0], self._starts[first][1].src)):
            request = [transfer for _, transfer in self._starts[first : first + self._group_size]]
            network.call_at(self._starts[first][0], partial(self._arrive, network, request))

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._shard_ended(network, transfer, self._pool.decode_s)

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._shard_ended(network, transfer, 0.0)

    def _arrive(self, network: WorkloadNetwork, request: Request) -> None:
        self._waiting.append((network.now_s, request))
        if len(self._waiting) == 1:
            self._admit(network)

    def _admit(self, network: WorkloadNetwork) -> None:
        while self._waiting and (group := self._choose(network, self._waiting[0][1])) is not None:
            arrived_s, request = self._waiting.popleft()
            self._chooser.caches_held[group] += 1
            self._chooser.caches_incoming[group] += 1
            self._shards_left[self._request_number(request[0])] = self._group_size
            for transfer, dst in zip(request, self._pool.groups[group], strict=True):
                network.send(transfer._replace(dst=dst), network.now_s - arrived_s)

    def _choose(self, network: WorkloadNetwork, request: Request) -> int | None:
        return self._chooser.choose(
            network,
            [(transfer.src, rank) for rank, transfer in enumerate(request)],
            lambda group: self._chooser.caches_held[group] < (self._pool.slots or math.inf),
            random.Random(f"{self._seed}/scheduler/{self._request_number(request[0])}"),
            drawn=self._group_of[request[0].dst],
        )

    def _shard_ended(self, network: WorkloadNetwork, transfer: Transfer, held_for_s: float) -> None:
        number, group = self._request_number(transfer), self._group_of[transfer.dst]
        self._shards_left[number] -= 1
        if not self._shards_left[number]:
            del self._shards_left[number]
            self._chooser.caches_incoming[group] -= 1
            network.call_at(network.now_s + held_for_s, partial(self._release, network, group))

    def _release(self, network: WorkloadNetwork, group: int) -> None:
        self._chooser.caches_held[group] -= 1
        self._admit(network)

    def _request_number(self, transfer: Transfer) -> int:
        return (transfer.id - self._first_id) // self._group_size

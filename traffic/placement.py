"""A schedule whose receivers are chosen as each request starts, among the decode GPUs that have room."""

import itertools
import math
import random
from collections import deque
from functools import partial

from testbed.errors import InputError
from testbed.workload import Network, Transfer, Workload
from traffic.dealing import deal
from traffic.schedule import DecodePool, Schedule
from traffic.schedulers import COSTS, SchedulerName

MOST_CONSIDERED = 1024  # decode GPUs with room, for one request

Request = list[Transfer]


def place(schedule: Schedule, scheduler: SchedulerName, seed: int) -> Workload:
    if scheduler == "random" and not (schedule.pool and schedule.pool.slots):
        return schedule
    if not schedule.pool:
        raise InputError(f"the scheduler {scheduler} chooses receivers, but this workload names them; use kv-burst")
    return _Placed(schedule, schedule.pool, scheduler, seed)


class _Placed:
    """Requests wait in order of arrival while no decode GPU has room."""

    def __init__(self, schedule: Schedule, pool: DecodePool, scheduler: SchedulerName, seed: int) -> None:
        self.queue_pairs, self.background, self.first_id = schedule.queue_pairs, schedule.background, schedule.first_id
        self._starts = schedule.starts
        self._pool = pool
        self._width = len(pool.units[0])
        self._unit_of = {gpu: index for index, unit in enumerate(pool.units) for gpu in unit}
        self._cost = COSTS[scheduler]
        self._seed = seed

    def begin(self, network: Network) -> None:
        self._waiting: deque[tuple[float, Request]] = deque()
        self._caches = [0] * len(self._pool.units)
        self._incoming = [0] * len(self._pool.units)
        self._shards_left: dict[int, int] = {}  # by request
        # Requests that arrive together are placed in order of sender. Neighbours compete for the same links, and
        # taking them one after another leaves fewer bad choices for the last.
        firsts = range(0, len(self._starts), self._width)
        for first in sorted(firsts, key=lambda first: (self._starts[first][0], self._starts[first][1].src)):
            request = [transfer for _, transfer in self._starts[first : first + self._width]]
            network.call_at(self._starts[first][0], partial(self._arrive, network, request))

    def finished(self, network: Network, transfer: Transfer) -> None:
        self._end(network, transfer, self._pool.decode_s)

    def abandoned(self, network: Network, transfer: Transfer) -> None:
        self._end(network, transfer, 0.0)

    def _arrive(self, network: Network, request: Request) -> None:
        self._waiting.append((network.now_s, request))
        if len(self._waiting) == 1:
            self._admit(network)

    def _admit(self, network: Network) -> None:
        while self._waiting and (unit := self._choose(network, self._waiting[0][1])) is not None:
            arrived_s, request = self._waiting.popleft()
            self._caches[unit] += 1
            self._incoming[unit] += 1
            self._shards_left[self._number(request[0])] = self._width
            for transfer, dst in zip(request, self._pool.units[unit], strict=True):
                network.send(transfer._replace(dst=dst), network.now_s - arrived_s)

    def _choose(self, network: Network, request: Request) -> int | None:
        """The receiver that was drawn for the request comes first, so it wins a tie."""
        units = range(len(self._pool.units))
        rng = random.Random(f"{self._seed}/scheduler/{self._number(request[0])}")
        order = itertools.chain([self._unit_of[request[0].dst]], itertools.islice(deal(units, rng), len(units)))
        with_room = (unit for unit in order if self._caches[unit] < (self._pool.slots or math.inf))
        best, lowest = None, math.inf
        for unit in itertools.islice(with_room, MOST_CONSIDERED):
            cost = self._cost_of(network, request, unit)
            if best is None or cost < lowest:
                best, lowest = unit, cost
            if lowest <= 1e-9:
                break
        worth_waiting = (self._caches[unit] and self._cost_of(network, request, unit) < math.inf for unit in units)
        return None if lowest == math.inf and any(worth_waiting) else best

    def _cost_of(self, network: Network, request: Request, unit: int) -> float:
        return sum(
            self._cost(network, transfer.src, dst, self._incoming[unit])
            if network.reaches(transfer.src, dst)
            else math.inf
            for transfer, dst in zip(request, self._pool.units[unit], strict=True)
        )

    def _end(self, network: Network, transfer: Transfer, held_for_s: float) -> None:
        number, unit = self._number(transfer), self._unit_of[transfer.dst]
        self._shards_left[number] -= 1
        if not self._shards_left[number]:
            del self._shards_left[number]
            self._incoming[unit] -= 1
            network.call_at(network.now_s + held_for_s, partial(self._release, network, unit))

    def _release(self, network: Network, unit: int) -> None:
        self._caches[unit] -= 1
        self._admit(network)

    def _number(self, transfer: Transfer) -> int:
        return (transfer.id - self.first_id) // self._width

"""Plays a workload over whatever carries the bytes: the one event loop that all engines share."""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from testbed.routing import Route, Router
from testbed.workload import Stream, Transfer, Workload


@dataclass(slots=True)
class Outcome:
    """What became of one transfer. Times are real, not emulated."""

    transfer: Transfer
    start_s: float
    routes: tuple[Route, ...]  # one per queue pair; none inside a server
    completion_s: float | None = None  # None if the last byte never arrived
    retransmissions: int | None = None
    ends_s: dict[int, float] = field(default_factory=dict)  # when each queue pair finished, by its index

    def shares(self) -> list[tuple[Route, float]]:
        """Each queue pair's route and bytes."""
        return [(route, self.transfer.size_bytes / len(self.routes)) for route in self.routes]

    def end_queue_pair(self, index: int, time_s: float) -> bool:
        """Note that a queue pair has finished. Returns whether it was the last."""
        self.ends_s[index] = time_s
        return len(self.ends_s) == len(self.routes)


class Carrier(Protocol):
    def start(self, outcome: Outcome) -> None:
        """Begin to send a transfer over its routes."""

    def advance(self, until_s: float) -> tuple[float, Sequence[Outcome]]:
        """Run until that time, or less if transfers end. Returns the time, and those that ended at it."""


@dataclass(frozen=True)
class Job:
    """One workload on one fabric."""

    router: Router
    workload: Workload
    seed: int
    nvlink_bps: float

    def background(self) -> list[tuple[Stream, Route]]:
        return [
            (stream, self.router.choose(stream.src, stream.dst, 1, f"{self.seed}/background/{index}")[0])
            for index, stream in enumerate(self.workload.background)
        ]


class Playback:
    """The `Network` that a workload talks to. `outcomes` stays valid if the carrier fails halfway."""

    def __init__(self, job: Job, carrier: Carrier) -> None:
        self.now_s = 0.0
        self.outcomes: list[Outcome] = []
        self.completed = 0
        self._job = job
        self._carrier = carrier
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def call_at(self, time_s: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (max(time_s, self.now_s), next(self._order), action))

    def send(self, transfer: Transfer) -> None:
        job = self._job
        outcome = Outcome(transfer, self.now_s, ())
        self.outcomes.append(outcome)
        if job.router.fabric.same_server(transfer.src, transfer.dst):
            self.call_at(self.now_s + 8 * transfer.size_bytes / job.nvlink_bps, partial(self._finish, outcome))
        else:
            key = f"{job.seed}/{transfer.id - job.workload.first_id}"
            outcome.routes = job.router.choose(transfer.src, transfer.dst, job.workload.queue_pairs, key)
            self._carrier.start(outcome)

    def run(self) -> list[Outcome]:
        self._job.workload.begin(self)
        while self._timers or self.completed < len(self.outcomes):
            reached_s, ended = self._carrier.advance(self._timers[0][0] if self._timers else math.inf)
            while self._timers and self._timers[0][0] <= reached_s:
                # An action runs at the time it asked for, so a late sender counts against its transfer.
                self.now_s, _, action = heapq.heappop(self._timers)
                action()
            self.now_s = reached_s
            for outcome in ended:
                self._finish(outcome)
        return self.outcomes

    def _finish(self, outcome: Outcome) -> None:
        outcome.completion_s = self.now_s - outcome.start_s
        self.completed += 1
        self._job.workload.finished(self, outcome.transfer)

"""Plays a workload over whatever carries the bytes: the one event loop that all engines share."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from zcube.testbed.model.events import Change
from zcube.testbed.model.load import Load
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.router import Demand, Router
from zcube.testbed.model.routing import Route
from zcube.testbed.model.transport import Transport
from zcube.testbed.model.workload import Stream, Transfer, Workload


class Carrier(Protocol):
    def start(self, leg: Leg) -> None: ...

    def stop(self, leg: Leg) -> float:
        """End a leg early. Returns the bytes that have not arrived."""

    def apply(self, change: Change) -> None:
        """Bring the cables into that state."""

    def advance(self, until_s: float) -> tuple[float, Sequence[Leg]]:
        """Run until that time, or less if legs end. Returns the time, and those that ended at it."""


@dataclass(frozen=True)
class Job:
    """One workload on one fabric."""

    router: Router
    workload: Workload
    seed: int
    nvlink_bps: float
    changes: tuple[Change, ...] = ()
    transport: Transport = field(default_factory=Transport)
    scheduler: str = "random"  # the name of what chooses the workload's receivers

    def background(self) -> list[tuple[Stream, Route]]:
        return [
            (stream, self.router.draw(stream.src, stream.dst, 1, f"{self.seed}/background/{index}")[0])
            for index, stream in enumerate(self.workload.background)
        ]


class Playback:
    """The `WorkloadNetwork` that a workload talks to. `outcomes` stays valid if the carrier fails halfway."""

    def __init__(self, job: Job, carrier: Carrier) -> None:
        self.now_s = 0.0
        self.fabric = job.router.fabric
        self.nvlink_bps = job.nvlink_bps
        self.outcomes: list[Outcome] = []
        self.hit: list[list[int]] = []  # for each change so far, the transfers that it interrupted or slowed
        self.ended = 0
        self._job = job
        self._carrier = carrier
        self._router = job.router.fresh()
        self._load = Load(self.fabric)
        for stream, route in job.background():
            self._load.add(route, round(stream.rate_bps))
        self._running: dict[Leg, Outcome] = {}
        self._stranded: dict[Outcome, float] = {}  # bytes that have no route at present
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._latest_legs: list[Leg] = []

    def call_at(self, time_s: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (max(time_s, self.now_s), next(self._order), action))

    def send(self, transfer: Transfer, waited_s: float = 0.0) -> None:
        outcome = Outcome(transfer, self.now_s, not self.fabric.same_server(transfer.src, transfer.dst), waited_s)
        self.outcomes.append(outcome)
        if outcome.over_fabric:
            self._dispatch(outcome, transfer.size_bytes)
        else:
            self.call_at(self.now_s + 8 * transfer.size_bytes / self._job.nvlink_bps, partial(self._finish, outcome))

    def cables_crossed(self) -> int:
        return max((len(leg.route.ports) - 2 * self.fabric.switchless for leg in self._latest_legs), default=0)

    def crowding(self, src: int, dst: int) -> float:
        routes = self._router.candidates(src, dst)
        if not routes:
            return math.inf
        demand_bps = self.fabric.nic_bps / len(routes)
        added = Counter(port for route in routes for port in route.ports[1:])
        shares = {port: self._load.share(port, count * demand_bps) for port, count in added.items()}
        return sum(max(1.0, *(shares[port] for port in route.ports[1:])) for route in routes) / len(routes)

    def reaches(self, src: int, dst: int) -> bool:
        return not self._router.down or bool(self._router.candidates(src, dst))

    def run(self) -> list[Outcome]:
        for change in self._job.changes:
            self.call_at(change.time_s, partial(self._apply, change))
        self._job.workload.begin(self)
        # Changes that would come after the workload's end are not waited for.
        while self._running or self._stranded or len(self._timers) > len(self._job.changes) - len(self.hit):
            reached_s, legs = self._carrier.advance(self._timers[0][0] if self._timers else math.inf)
            arrived = [outcome for leg in legs if _all_ended(outcome := self._end(leg, reached_s))]
            while self._timers and self._timers[0][0] <= reached_s:
                # An action runs at the time it asked for, so a late sender counts against its transfer.
                self.now_s, _, action = heapq.heappop(self._timers)
                action()
            self.now_s = reached_s
            for outcome in arrived:
                self._finish(outcome)
        return self.outcomes

    def _dispatch(self, outcome: Outcome, size_bytes: float) -> None:
        """Send a transfer, or what is left of it, over the routes that its running legs do not cover already."""
        job, transfer = self._job, outcome.transfer
        if not self.reaches(transfer.src, transfer.dst):
            self._strand(outcome, size_bytes)
            return
        flow = f"{transfer.src}-{transfer.dst}" if transfer.reuses_paths else transfer.id - job.workload.first_id
        key = f"{job.seed}/{flow}"
        routes = self._router.choose(Demand(transfer, job.workload.queue_pairs, key, self.now_s), self._load)
        demand_bps = round(self.fabric.nic_bps / len(routes))
        takes_over = outcome.interruptions > 0
        if takes_over:
            covered = Counter(leg.route for leg in outcome.legs if leg.end_s is None)
            routes = list((Counter(routes) - covered).elements()) or routes
        for route in routes:
            leg = Leg(route, size_bytes / len(routes), self.now_s, demand_bps, takes_over)
            outcome.legs.append(leg)
            self._running[leg] = outcome
            self._load.add(route, demand_bps)
            self._carrier.start(leg)

    def _strand(self, outcome: Outcome, size_bytes: float) -> None:
        """Wait for a repair if one is to come, and otherwise give up."""
        if any(not change.down >= self._router.down for change in self._job.changes[len(self.hit) :]):
            self._stranded[outcome] = size_bytes
        else:
            outcome.cut_off = True
            self.ended += 1
            self.call_at(self.now_s, partial(self._job.workload.abandoned, self, outcome.transfer))

    def _apply(self, change: Change) -> None:
        only_repairs = change.down <= self._router.down
        self._router = self._router.without(change.down)
        rates_bps = change.rates_bps(self.fabric)
        slower = {port for port, rate_bps in enumerate(rates_bps) if rate_bps < self._load.rates_bps[port]}
        self._load.rates_bps = rates_bps
        self._carrier.apply(change)

        left_bytes: dict[Outcome, float] = {}
        hit = set()
        for leg, outcome in list(self._running.items()):
            if not self._router.carries(leg.route):
                undelivered = self._carrier.stop(leg)
                leg.size_bytes -= undelivered
                left_bytes[outcome] = left_bytes.get(outcome, 0.0) + undelivered
                self._end(leg, self.now_s)
            if (outcome in left_bytes and not only_repairs) or slower.intersection(leg.route.ports):
                hit.add(outcome.transfer.id)
        self.hit.append(sorted(hit))

        for outcome in left_bytes:
            outcome.interruptions += 1
        waiting, self._stranded = self._stranded | left_bytes, {}
        for outcome, size_bytes in waiting.items():
            if size_bytes > 0:
                self._dispatch(outcome, size_bytes)
            elif _all_ended(outcome):
                self.call_at(self.now_s, partial(self._finish, outcome))

    def _end(self, leg: Leg, time_s: float) -> Outcome:
        leg.end_s = time_s
        self._load.add(leg.route, -leg.demand_bps)
        return self._running.pop(leg)

    def _finish(self, outcome: Outcome) -> None:
        if outcome.legs and self.fabric.ports[outcome.legs[0].route.ports[0]].node != outcome.transfer.src:
            # A relay passes bytes on as they come, so it matters only if NVLink is the slower.
            relayed_s = outcome.start_s + 8 * outcome.transfer.size_bytes / self._job.nvlink_bps
            if relayed_s > self.now_s:
                self.call_at(relayed_s, partial(self._finish, outcome))
                return
        outcome.completion_s = self.now_s - outcome.start_s
        self.ended += 1
        self._latest_legs = outcome.legs
        self._job.workload.finished(self, outcome.transfer)


def _all_ended(outcome: Outcome) -> bool:
    return all(leg.end_s is not None for leg in outcome.legs)

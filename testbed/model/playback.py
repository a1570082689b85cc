"""Plays workloads over whatever carries the bytes: the one event loop that all engines share."""

import copy
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, cast

from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.model.bulk import Mesh
from zcube.testbed.model.bulk_traffic import BulkCarrier, BulkTraffic
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.limits import FEWER_LEGS, MAX_LEGS
from zcube.testbed.model.load import Load
from zcube.testbed.model.measurements import BulkTotals
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.observer import (
    ChangeApplied,
    Observer,
    TransferEnded,
    TransferStarted,
    TransferUnfinished,
    WorkloadRecorded,
)
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.programs import Hosts
from zcube.testbed.model.router import Chosen, Demand, shares_of
from zcube.testbed.model.routing import Route
from zcube.testbed.model.workload import NamedWorkload, Transfer


class Carrier(Protocol):
    """What moves the bytes, and keeps the clock: a model, or real sockets."""

    def start(self, leg: Leg) -> None:
        """Begin to send one queue pair's share of a transfer."""

    def stop(self, leg: Leg) -> float:
        """End a leg early. Returns the bytes that have not arrived."""

    def apply(self, change: Change) -> None:
        """Bring the cables into the state that the change describes."""

    def advance(self, until_s: float) -> tuple[float, Sequence[Leg]]:
        """Run until that time, or until some legs end. Returns the time reached, and the legs that ended then."""


class Playback:
    """Plays a job's workloads together, and tells the observer of transfers, changes and the workloads' records."""

    def __init__(
        self, job: Job, carrier: Carrier, observer: Observer | None = None, hosts: Hosts | None = None
    ) -> None:
        self.now_s = 0.0
        self.hosts = hosts
        self.fabric = job.fabric
        self.outcomes: list[Outcome] = []  # in order of their starts; still valid if the carrier fails halfway
        self.records: dict[str, object] = {}  # by workload, once the run is over
        self.bulk_totals: BulkTotals | None = None
        self.changes_applied = 0
        self._job = job
        self._carrier = carrier
        self._observer = observer or Observer()
        self._players = {named.name: _Player(self, job, named) for named in job.workloads}
        self._router = job.router.fresh()
        self._running: dict[Leg, Outcome] = {}
        self._legs_started = 0
        self._load = Load(self.fabric, self._running)
        for stream, route in job.routed_streams():
            self._load.add(route, round(stream.rate_bps))
        self._stranded: dict[Outcome, float] = {}  # bytes that have no route at present
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._latest_legs: list[Leg] = []
        self.bulk: BulkTraffic | None = None  # from when a workload first asks for it
        # With these, millions of equal transfers share the memory of their numbers.
        self._shares = Memo(partial(_shares, self.fabric.nic_bps))
        self._durations_s = Memo[float, float](float)

    def run(self) -> list[Outcome]:
        for change in self._job.changes:
            self.call_at(change.time_s, partial(self.apply, change, planned=True))
        for player in self._players.values():
            player.workload.begin(player)
        try:
            self._loop()
        except MachineError:
            self._report_end()
            raise
        self._report_end()
        # These refer back to this object, which would keep the memory of the whole run in use.
        self._players.clear()
        self.bulk = None
        return self.outcomes

    def call_at(self, time_s: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (max(time_s, self.now_s), next(self._order), action))

    def send(self, workload: str, transfer: Transfer, waited_s: float) -> None:
        gpus, (_, src, dst, size_bytes, _) = self.fabric.gpus, transfer
        if not (0 <= src < gpus and 0 <= dst < gpus and size_bytes > 0):
            raise ValueError(f"the workload {workload} sent {transfer}; it needs GPUs below {gpus}, and some bytes")
        over_fabric = not self.fabric.same_server(src, dst)
        outcome = Outcome(transfer, self.now_s, over_fabric, waited_s, workload)
        self.outcomes.append(outcome)
        if over_fabric:
            self._dispatch(outcome, size_bytes)
        else:
            self.call_at(self.now_s + 8 * size_bytes / self._job.nvlink_bps, partial(self._finish, outcome))
        self._observer.observe(TransferStarted(outcome))

    def bulk_traffic(self) -> BulkTraffic:
        if self._job.medium == "transfers":
            raise ValueError("a workload asked for bulk traffic, which this engine cannot carry")
        if not self.bulk:
            self.bulk = BulkTraffic(self._job, cast(BulkCarrier, self._carrier), self._router, lambda: self.now_s)
            if self.changes_applied:
                self.bulk.apply(self._job.changes[self.changes_applied - 1], self._router)
            for leg in self._running:
                self.bulk.count_transfer(leg, 1)
        return self.bulk

    def next_change_s(self) -> float:
        return next((change.time_s for change in self._job.changes[self.changes_applied :]), math.inf)

    def cables_crossed(self) -> int:
        inside_gpus = 2 if self.fabric.switchless else 0  # the links between each GPU and its own router
        return max((len(leg.ports) - inside_gpus for leg in self._latest_legs), default=0)

    def crowding(self, src: int, dst: int) -> float:
        routes = self._router.candidates(src, dst)
        if not routes:
            return math.inf
        demand_bps = self.fabric.nic_bps / len(routes)
        added = Counter(port for route in routes for port in route.ports[1:])
        shares = {port: self._load.share(port, count * demand_bps) for port, count in added.items()}
        return sum(max(1.0, *(shares[port] for port in route.ports[1:])) for route in routes) / len(routes)

    def paths(self, src: int, dst: int) -> list[PathOption]:
        return list(self._router.options(src, dst, self._load))

    def draw(self, demand: Demand) -> list[Route]:
        _, src, dst, *_ = demand.transfer
        if self.fabric.sender(src, dst) != src or not self.reaches(src, dst):
            return []  # nothing relays a program's packets over NVLink
        return list(self._router.choose(demand, self._load))

    def reaches(self, src: int, dst: int) -> bool:
        return not self._router.down or bool(self._router.candidates(src, dst))

    def _loop(self) -> None:
        # Changes that would come after the workload's end are not waited for.
        while (
            self._running
            or self._stranded
            or len(self._timers) > len(self._job.changes) - self.changes_applied
            or (self.bulk and self.bulk.sending)
        ):
            reached_s, legs = self._carrier.advance(self._timers[0][0] if self._timers else math.inf)
            if legs and self.bulk and self.bulk.sending:
                legs = self.bulk.end(legs, reached_s, self.call_at)
            arrived = self._end(legs, reached_s)
            while self._timers and self._timers[0][0] <= reached_s:
                # An action runs at the time it asked for, so a late sender counts against its transfer.
                self.now_s, _, action = heapq.heappop(self._timers)
                action()
            self.now_s = reached_s
            for outcome in arrived:
                self._finish(outcome)

    def _report_end(self) -> None:
        for outcome in self.outcomes:
            if outcome.completion_s is None and not outcome.cut_off:
                self._observer.observe(TransferUnfinished(outcome))
        if self.bulk:
            self.bulk_totals = self.bulk.totals()
            self._observer.observe(self.bulk_totals)
        for name, player in self._players.items():
            self.records[name] = player.workload.record()
            self._observer.observe(WorkloadRecorded(name, self.records[name]))

    def _dispatch(self, outcome: Outcome, size_bytes: float) -> None:
        """Send a transfer, or what is left of it, over the routes that its running legs do not cover already."""
        transfer = outcome.transfer
        if self._router.down and not self.reaches(transfer.src, transfer.dst):
            self._strand(outcome, size_bytes)
            return
        chosen = self._router.choose(self._players[outcome.workload].demand(transfer), self._load)
        legs = self._split(outcome, size_bytes, chosen)
        self._legs_started += len(legs)
        if self._legs_started > MAX_LEGS:
            raise InputError(
                f"the first {len(self.outcomes):,} transfers make more than the limit of {MAX_LEGS:,} flows "
                f"(one for each queue pair or path of a transfer); {FEWER_LEGS}"
            )
        for leg in legs:
            outcome.legs.append(leg)
            self._running[leg] = outcome
            if self._load.watched:
                self._load.add(leg.route, leg.demand_bps)
            if self.bulk:
                self.bulk.count_transfer(leg, 1)
            self._carrier.start(leg)

    def _split(self, outcome: Outcome, size_bytes: float, chosen: Chosen) -> list[Leg]:
        if not isinstance(chosen, dict) and not outcome.interruptions:
            leg_bytes, demand_bps = self._shares[size_bytes, len(chosen)]
            return [Leg(route, leg_bytes, self.now_s, demand_bps) for route in chosen]
        covered = Counter(leg.route for leg in outcome.legs if leg.end_s is None)
        shares = dict(shares_of(chosen))
        routes = list((Counter(list(chosen)) - covered).elements()) or list(chosen)
        total, nic_bps, takes_over = (
            sum(map(shares.__getitem__, routes)),
            self.fabric.nic_bps,
            outcome.interruptions > 0,
        )
        return [
            Leg(route, size_bytes * (shares[route] / total), self.now_s, round(nic_bps * shares[route]), takes_over)
            for route in routes
        ]

    def _strand(self, outcome: Outcome, size_bytes: float) -> None:
        """Wait for a repair if one is to come, and otherwise give up."""
        if any(not change.down >= self._router.down for change in self._job.changes[self.changes_applied :]):
            self._stranded[outcome] = size_bytes
        else:
            outcome.cut_off = True
            self.call_at(self.now_s, partial(self._abandon, outcome))

    def _abandon(self, outcome: Outcome) -> None:
        self._observer.observe(TransferEnded(outcome))
        player = self._players[outcome.workload]
        player.workload.abandoned(player, _shifted(outcome.transfer, -player.id_offset))

    def apply(self, change: Change, planned: bool = False) -> None:
        """Change the cables, and reroute what that breaks. Only the job's own changes are `planned`."""
        only_repairs = change.down <= self._router.down
        self._router = self._router.without(change.down)
        rates_bps = change.rates_bps(self.fabric)
        slower = {port for port, rate_bps in enumerate(rates_bps) if rate_bps < self._load.rates_bps[port]}
        self._load.rates_bps = rates_bps
        self._carrier.apply(change)
        for action in self.bulk.apply(change, self._router) if self.bulk else ():
            self.call_at(self.now_s, action)

        left_bytes: dict[Outcome, float] = {}
        hit = set()
        for leg, outcome in list(self._running.items()):
            if not self._router.carries(leg.route):
                undelivered = self._carrier.stop(leg)
                leg.size_bytes -= undelivered
                left_bytes[outcome] = left_bytes.get(outcome, 0.0) + undelivered
                self._end([leg], self.now_s)
            if (outcome in left_bytes and not only_repairs) or slower.intersection(leg.ports):
                hit.add(outcome.transfer.id)
        if planned:
            self.changes_applied += 1
        self._observer.observe(ChangeApplied(change, sorted(hit)))

        for outcome in left_bytes:
            outcome.interruptions += 1
        waiting, self._stranded = self._stranded | left_bytes, {}
        for outcome, size_bytes in waiting.items():
            if size_bytes > 0:
                self._dispatch(outcome, size_bytes)
            elif _all_ended(outcome):
                self.call_at(self.now_s, partial(self._finish, outcome))
        for player in self._players.values():
            player.workload.changed(player)

    def _end(self, legs: Sequence[Leg], time_s: float) -> list[Outcome]:
        """End these legs. Returns the transfers that now have none running."""
        arrived = []
        for leg in legs:
            leg.end_s = time_s
            if self._load.watched:
                self._load.add(leg.route, -leg.demand_bps)
            if self.bulk:
                self.call_at(time_s, partial(self.bulk.count_transfer, leg, -1))  # the clock is not there yet
            if _all_ended(outcome := self._running.pop(leg)):
                arrived.append(outcome)
        return arrived

    def _finish(self, outcome: Outcome) -> None:
        if outcome.legs and self.fabric.ports[outcome.legs[0].ports[0]].node != outcome.transfer.src:
            # A relay passes bytes on as they come, so it matters only if NVLink is the slower.
            relayed_s = outcome.start_s + 8 * outcome.transfer.size_bytes / self._job.nvlink_bps
            if relayed_s > self.now_s:
                self.call_at(relayed_s, partial(self._finish, outcome))
                return
        outcome.completion_s = self._durations_s[self.now_s - outcome.start_s]
        self._observer.observe(TransferEnded(outcome))
        self._latest_legs = outcome.legs
        player = self._players[outcome.workload]
        player.workload.finished(player, _shifted(outcome.transfer, -player.id_offset))


class _Player:
    """One workload's run, and the `WorkloadNetwork` that it sees. The workload never sees its id offset."""

    def __init__(self, playback: Playback, job: Job, named: NamedWorkload) -> None:
        self.workload = copy.copy(named.workload)
        self.fabric, self.nvlink_bps, self.medium = job.fabric, job.nvlink_bps, job.medium
        self.call_at, self.reaches = playback.call_at, playback.reaches
        self.crowding, self.cables_crossed = playback.crowding, playback.cables_crossed
        self.paths, self.bulk = playback.paths, playback.bulk_traffic
        self.hosts = playback.hosts
        self._playback = playback
        self._named = named
        self.id_offset = named.id_offset
        self._seed = job.seed
        # Each workload has its own queue pairs, so two of them hash the same pair of GPUs, or id, independently.
        self._pair_suffix = "" if named is job.workloads[0] else f"/{named.name}"
        self._id_suffix = f"/{named.name}" if named.id_offset else ""

    @property
    def now_s(self) -> float:
        return self._playback.now_s

    @property
    def next_change_s(self) -> float:
        return self._playback.next_change_s()

    def connect(self, pairs: Sequence[tuple[int, int]]) -> Mesh | None:
        return self.bulk().connect(pairs, self._named.queue_pairs, f"{self._seed}/bulk{self._pair_suffix}")

    def draw(self, src: int, dst: int) -> list[Route]:
        return self._playback.draw(self.demand(Transfer(0, src, dst, 1, reuses_paths=True)))

    def send(self, transfer: Transfer, waited_s: float = 0.0) -> None:
        self._playback.send(self._named.name, _shifted(transfer, self.id_offset), waited_s)

    def demand(self, transfer: Transfer) -> Demand:
        """What the routing policy is asked for a transfer, with the key that seeds its draws."""
        named = self._named
        if transfer.reuses_paths:
            flow = f"{transfer.src}-{transfer.dst}{self._pair_suffix}"
        else:
            flow = f"{transfer.id - named.id_offset - named.first_id}{self._id_suffix}"
        return Demand(transfer, named.queue_pairs, f"{self._seed}/{flow}", self._playback.now_s)


def _shifted(transfer: Transfer, offset: int) -> Transfer:
    number, src, dst, size_bytes, reuses_paths = transfer
    return Transfer(number + offset, src, dst, size_bytes, reuses_paths) if offset else transfer


def _shares(nic_bps: float, split: tuple[float, int]) -> tuple[float, int]:
    """Each leg's bytes and demand, if so many bytes are split into so many legs."""
    size_bytes, legs = split
    return size_bytes / legs, round(nic_bps / legs)


def _all_ended(outcome: Outcome) -> bool:
    for leg in reversed(outcome.legs):  # noqa: SIM110 (a generator takes five times as long, for every leg)
        if leg.end_s is None:
            return False
    return True

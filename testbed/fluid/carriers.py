"""Carries a playback's legs on the fluid model, in one class of traffic or in two."""

from collections.abc import Callable

import numpy as np

from zcube.testbed.fluid.flows import Flows
from zcube.testbed.fluid.solver import Solver
from zcube.testbed.model.bulk import Floats, Indices
from zcube.testbed.model.events import Change
from zcube.testbed.model.link_use import LinkUse, LinkUseCounter
from zcube.testbed.model.observer import BytesSent, Observer
from zcube.testbed.model.outcome import Leg

Capacities = Callable[[Change | None], list[float]]  # by port, at the start or after a change

_BATCH = 4096  # legs
_LEAST_SHARE = 1e-6  # of a port, that the lower class keeps; with none its flows would have no end


class _LinkUseMeter:
    """Counts the bytes that the solvers' links have carried together, and reports each count."""

    def __init__(self, solvers: list[Solver], ports: int, observer: Observer) -> None:
        self._solvers, self._observer = solvers, observer
        self._counter = LinkUseCounter(ports)

    def advanced(self, before_s: float, now_s: float) -> None:
        if now_s >= self._counter.next_s:
            self._count(before_s)
            self._observer.observe(BytesSent(now_s, self._count(now_s)))

    def result(self) -> LinkUse:
        self._count(self._solvers[0].now_s)
        return self._counter.result()

    def _count(self, time_s: float) -> Floats:
        sent_bytes: Floats = np.sum([solver.sent(time_s) for solver in self._solvers], axis=0) / 8
        self._counter.add(time_s, sent_bytes)
        return sent_bytes


class FluidCarrier:
    """Legs that start together are handed to the solver together."""

    def __init__(self, capacities: Capacities, observer: Observer | None = None) -> None:
        """The links' use is counted only if there is an `observer`."""
        self._capacities = capacities
        self._full_bps = np.array(capacities(None))
        self.available_bps = self._full_bps.copy()  # what steady loads leave
        self.solver = Solver(self._full_bps.tolist())
        self.busy_s = 0.0
        self._starting: list[Leg] = []
        self._legs = np.empty(0, object)  # by flow
        self._flows: dict[Leg, int] = {}  # at the latest change
        self._running = 0
        self._meter = _LinkUseMeter([self.solver], len(self._full_bps), observer) if observer else None

    @property
    def peak_load(self) -> float:
        return self.solver.peak_load

    def start(self, leg: Leg) -> None:
        self._starting.append(leg)
        if len(self._starting) == _BATCH:
            self.hand_over()

    def start_bulk(self, legs: list[Leg]) -> None:
        self._starting += legs

    def carries(self, leg: Leg) -> bool:
        return leg in self._flows

    def stop(self, leg: Leg) -> float:
        flow = self._flows.pop(leg)
        self._legs[flow] = None
        self._running -= 1
        return self.solver.remove(flow) / 8

    def reserve(self, ports: Indices, shares: Floats) -> None:
        self.available_bps[ports] = self._full_bps[ports] * (1 - shares)
        self.solver.set_capacities(self.available_bps[ports], ports)

    def apply(self, change: Change) -> None:
        self.hand_over()
        self._flows = {leg: flow for flow, leg in enumerate(self._legs) if leg}
        self._full_bps = np.array(self._capacities(change))
        self.available_bps = self._full_bps.copy()
        self.solver.set_capacities(self._full_bps)

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        self.hand_over()
        before_s = self.solver.now_s
        flows = self.solver.advance(until_s)
        if self._meter:
            self._meter.advanced(before_s, self.solver.now_s)
        if self._running:
            self.busy_s += self.solver.now_s - before_s
        if not len(flows):
            return self.solver.now_s, []
        self._running -= len(flows)
        ended = self._legs[flows].tolist()
        self._legs[flows] = None
        return self.solver.now_s, ended

    def link_use(self) -> LinkUse:
        assert self._meter
        return self._meter.result()

    def hand_over(self) -> None:
        if not (legs := self._starting):
            return
        self._starting = []
        self._running += len(legs)
        if self._running > len(self._legs):
            self._legs = np.concatenate([self._legs, np.empty(len(legs) + self._running // 8, object)])
        flows = Flows.of([leg.ports for leg in legs], [8 * leg.size_bytes for leg in legs])
        for flow, leg in zip(self.solver.add_all(flows), legs, strict=True):
            self._legs[flow] = leg


class PriorityCarrier:
    """Transfers and bulk traffic in separate classes. The lower class shares what the higher one leaves."""

    def __init__(self, capacities: Capacities, bulk_first: bool, observer: Observer | None = None) -> None:
        self._transfers, self._bulk = FluidCarrier(capacities), FluidCarrier(capacities)
        solvers, ports = [self._transfers.solver, self._bulk.solver], len(self._bulk.available_bps)
        self._meter = _LinkUseMeter(solvers, ports, observer) if observer else None
        self._higher, self._lower = (self._bulk, self._transfers) if bulk_first else (self._transfers, self._bulk)
        self.start, self.start_bulk = self._transfers.start, self._bulk.start_bulk

    @property
    def peak_load(self) -> float:
        return max(self._higher.peak_load, self._lower.peak_load)

    @property
    def busy_s(self) -> float:
        return max(self._higher.busy_s, self._lower.busy_s)

    def link_use(self) -> LinkUse:
        assert self._meter
        return self._meter.result()

    def stop(self, leg: Leg) -> float:
        return (self._bulk if self._bulk.carries(leg) else self._transfers).stop(leg)

    def reserve(self, ports: Indices, shares: Floats) -> None:
        self._bulk.reserve(ports, shares)
        if self._bulk is self._higher:
            self._transfers.reserve(ports, shares)

    def apply(self, change: Change) -> None:
        self._higher.apply(change)
        self._lower.apply(change)

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        higher, lower = self._higher, self._lower
        higher.hand_over()
        lower.hand_over()
        left_bps = lower.available_bps - higher.solver.loads()
        lower.solver.set_capacities(np.maximum(left_bps, _LEAST_SHARE * lower.available_bps))
        before_s = higher.solver.now_s
        until_s = max(before_s, min(until_s, higher.solver.next_end_s(), lower.solver.next_end_s()))
        ended = higher.advance(until_s)[1] + lower.advance(until_s)[1]
        if self._meter:
            self._meter.advanced(before_s, higher.solver.now_s)
        return until_s, ended

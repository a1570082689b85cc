"""Keeps the account of a run's bulk traffic, and hands it to the carrier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from zcube.testbed.model.bulk import MOST_RESERVED, Action, Floats, Indices, Mesh
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.load import Load
from zcube.testbed.model.measurements import BulkTotals
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.router import Demand, Router, shares_of
from zcube.testbed.model.routing import Route
from zcube.testbed.model.workload import Transfer


class BulkCarrier(Protocol):
    """What a carrier needs besides, to carry bulk traffic."""

    def start_bulk(self, legs: list[Leg]) -> None: ...

    def stop(self, leg: Leg) -> float: ...

    def reserve(self, ports: Indices, shares: Floats) -> None:
        """From now on, steady loads take these shares of these ports."""


@dataclass(slots=True, eq=False)
class _Burst:
    legs_left: int
    on_end: Action


class BulkTraffic:
    """The `BulkNetwork` of one run. Its arrays are by port."""

    def __init__(self, job: Job, carrier: BulkCarrier, router: Router, clock: Callable[[], float]) -> None:
        from zcube.testbed.model.bulk_kernels import busiest_port_s  # numba is slow to load

        ports = len(job.fabric.ports)
        self._busiest_port_s, self._priority = busiest_port_s, {"higher": 1, "same": 0, "lower": -1}[job.bulk_priority]
        self._watchers: dict[int, list[Action]] = {}
        self.sending: dict[Leg, _Burst] = {}
        self._steady_bps = np.zeros(ports)
        self._transfer_legs, self._transfer_bps = np.zeros(ports), np.zeros(ports)  # and what those ask for
        self._streams_bps = np.zeros(ports)
        for stream, route in job.routed_streams():
            self._streams_bps[list(route.ports)] += stream.rate_bps
        self._rates_bps = np.array([port.rate_bps for port in job.fabric.ports]) - self._streams_bps
        self._carrier, self._router, self._clock = carrier, router, clock
        self._planned = Load(job.fabric)  # the meshes so far, for a policy that looks before it chooses
        self._burst_bytes, self._steady_bytes = np.zeros(ports), np.zeros(ports)
        self._counted_s = np.zeros(ports)  # until when `_steady_bytes` has been counted
        self._legs = 0

    def connect(self, pairs: Sequence[tuple[int, int]], queue_pairs: int, key: str) -> Mesh | None:
        """Choose paths between GPUs of different servers. Returns None if a pair is cut off."""
        router, routes, numbers, shares = self._router, list[Route](), list[int](), list[float]()
        if router.down and not all(router.candidates(*pair) for pair in pairs):
            return None
        senders = len({src for src, _ in pairs})
        for number, (src, dst) in enumerate(pairs):
            demand = Demand(Transfer(number, src, dst, 1, True), queue_pairs, f"{key}/{src}-{dst}", self._clock())
            for route, share in shares_of(router.choose(demand, self._planned)):
                self._planned.add(route, round(router.fabric.nic_bps * senders / len(pairs) * share))
                routes.append(route)
                numbers.append(number)
                shares.append(share)
        return Mesh(routes, np.array(numbers, np.intp), np.array(shares, np.float64))

    def burst(self, mesh: Mesh, pair_bytes: Floats, on_end: Action) -> None:
        sizes, now_s = pair_bytes[mesh.pairs] * mesh.shares, self._clock()
        legs = [Leg(route, size, now_s, 0) for route, size in zip(mesh.routes, sizes.tolist(), strict=True) if size]
        self.sending |= dict.fromkeys(legs, _Burst(len(legs), on_end))
        np.add.at(self._burst_bytes, mesh.hops[1], sizes[mesh.hops[0]])
        self._legs += len(legs)
        self._carrier.start_bulk(legs)

    def add_steady(self, ports: Indices, rates_bps: Floats) -> None:
        self._count_steady(ports)
        self._steady_bps[ports] = np.maximum(0.0, self._steady_bps[ports] + rates_bps)
        self._carrier.reserve(ports, np.minimum(MOST_RESERVED, self._steady_bps[ports] / self._rates_bps[ports]))

    def expected_s(self, ports: Indices, own_bps: Floats, bits: Floats, legs: Floats) -> Floats:
        state, times_s = (
            (self._rates_bps, self._steady_bps, self._transfer_legs, self._transfer_bps),
            np.empty(len(bits)),
        )
        self._busiest_port_s(state, ports, own_bps, bits, legs, self._priority, times_s)
        return times_s

    def watch(self, ports: Indices, on_change: Action) -> None:
        for port in ports.tolist():
            self._watchers.setdefault(port, []).append(on_change)

    def count_transfer(self, leg: Leg, sign: int) -> None:
        for port in leg.ports:
            self._transfer_legs[port] += sign
            self._transfer_bps[port] += sign * leg.demand_bps
            for on_change in self._watchers.get(port, ()):
                on_change()

    def end(self, legs: Sequence[Leg], time_s: float, call_at: Callable[[float, Action], None]) -> list[Leg]:
        """Note that these legs have ended. Returns those that are not part of a burst."""
        others = []
        for leg in legs:
            if not (burst := self.sending.pop(leg, None)):
                others.append(leg)
                continue
            burst.legs_left -= 1
            if not burst.legs_left:
                call_at(time_s, burst.on_end)
        return others

    def apply(self, change: Change, router: Router) -> list[Action]:
        """A burst is too short to be worth rerouting, so its broken legs are dropped. Returns what is now due."""
        self._router, self._planned, self._watchers = router, Load(router.fabric), {}
        self._rates_bps = np.array(change.rates_bps(router.fabric)) - self._streams_bps
        broken = [leg for leg in self.sending if not router.carries(leg.route)]
        for leg in broken:
            self._carrier.stop(leg)
        loaded = np.flatnonzero(self._steady_bps)
        self.add_steady(loaded, np.zeros(len(loaded)))
        due: list[Action] = []
        self.end(broken, self._clock(), lambda _, action: due.append(action))
        return due

    def totals(self) -> BulkTotals:
        self._count_steady(np.arange(len(self._steady_bps)))
        return BulkTotals(self._burst_bytes, self._steady_bytes, self._legs, self._clock())

    def _count_steady(self, ports: Indices) -> None:
        self._steady_bytes[ports] += self._steady_bps[ports] / 8 * (self._clock() - self._counted_s[ports])
        self._counted_s[ports] = self._clock()

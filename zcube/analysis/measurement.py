"""One workload on one fabric, with everything that is derived from the run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from zcube.analysis.backpressure import Backpressure, Victim
from zcube.analysis.contention import Contention, contention
from zcube.analysis.replays import fair_times, ideal_times
from zcube.engines.emulated.verdict import Verdict, judge
from zcube.results.run import Run
from zcube.testbed.model.events import Change
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.playback import Job


@dataclass(frozen=True)
class Measurement:
    label: str
    case: str
    job: Job
    run: Run

    @property
    def fabric(self) -> Fabric:
        return self.job.router.fabric

    @property
    def changes(self) -> tuple[Change, ...]:
        """Those that came before the run ended."""
        return self.job.changes[: len(self.run.hit)]

    @cached_property
    def over_fabric(self) -> list[Outcome]:
        """The transfers that count in the statistics: all but those inside a server."""
        return [outcome for outcome in self.run.outcomes if outcome.over_fabric]

    @cached_property
    def ended_legs(self) -> list[Leg]:
        return [leg for outcome in self.over_fabric for leg in outcome.legs if leg.end_s is not None]

    @cached_property
    def ideal_s(self) -> dict[int, float]:
        """By transfer id."""
        times_s = ideal_times(self.job, self.run.outcomes)
        return {outcome.transfer.id: time_s for outcome, time_s in zip(self.run.outcomes, times_s, strict=True)}

    @cached_property
    def verdict(self) -> Verdict | None:
        emulation = self.run.emulation
        if not emulation or self.run.failure or not self.ended_legs:
            return None
        return judge(emulation.evidence, emulation.scale)

    @cached_property
    def span_s(self) -> float:
        """From the first start to the last arrival."""
        ends_s = [leg.end_s or 0.0 for leg in self.ended_legs]
        return max(ends_s) - self.over_fabric[0].start_s if ends_s else 0.0

    @cached_property
    def port_bytes(self) -> NDArray[np.float64]:
        """Real payload bytes by port: from the port's counter on a packet engine, else from the routes."""
        if emulation := self.run.emulation:
            return emulation.payload_bytes / emulation.scale.size_factor
        totals = [0.0] * len(self.fabric.ports)
        carried = [(leg.route, leg.size_bytes) for leg in self.ended_legs]
        carried += [(route, stream.rate_bps / 8 * self.span_s) for stream, route in self.job.background()]
        for route, size_bytes in carried:
            for port in route.ports:
                totals[port] += size_bytes
        return np.array(totals)

    @cached_property
    def port_load(self) -> NDArray[np.float64]:
        """The share of the span for which each port was sending."""
        rates_bps = np.array([port.rate_bps for port in self.fabric.ports])
        return 8 * self.port_bytes / rates_bps / self.span_s if self.span_s else np.zeros(len(rates_bps))

    @cached_property
    def mean_queued_bytes(self) -> NDArray[np.float64] | None:
        """Over the samples, which leave out idle spells."""
        return self.run.emulation.queued_bytes.mean(axis=0) if self.run.emulation else None

    @cached_property
    def contention(self) -> Contention:
        return contention(self.job, self.ended_legs)

    @cached_property
    def backpressure(self) -> Backpressure | None:
        emulation = self.run.emulation
        return Backpressure(emulation.pause_log.pauses) if emulation and emulation.pause_log else None

    @cached_property
    def fair_s(self) -> list[float]:
        return fair_times(self.job, self.over_fabric)

    @cached_property
    def victims(self) -> list[Victim]:
        traced = self.backpressure
        return traced.victims(self.over_fabric, self.fair_s) if traced else []

    @cached_property
    def node_bytes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """What each node sent, and what it received."""
        owners = np.array([port.node for port in self.fabric.ports])
        far_ends = owners.reshape(-1, 2)[:, ::-1].ravel()
        sent, received = (np.bincount(nodes, self.port_bytes).astype(np.float64) for nodes in (owners, far_ends))
        return sent, received

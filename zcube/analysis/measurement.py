"""One run, with everything that is derived from it. Each part is worked out when it is first needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zcube.analysis.alone import alone_times
from zcube.analysis.backpressure import Backpressure, Victim
from zcube.analysis.contention import Contention, contention
from zcube.analysis.legs import EndedLegs
from zcube.analysis.replays import fair_times, ideal_times
from zcube.results.run import Run
from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.job import Job
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.workload import NamedWorkload
from zcube.testbed.statistics.transfers import TimedOutcomes, transfer_statistics
from zcube.traffic.workloads.base.analysis import Analysis, WorkloadRun
from zcube.traffic.workloads.registry import workload_type


@dataclass(frozen=True)
class Measurement:
    run: Run

    @property
    def job(self) -> Job:
        return self.run.job

    @property
    def fabric(self) -> Fabric:
        return self.job.fabric

    @cached_property
    def over_fabric(self) -> list[Outcome]:
        """The transfers that count in the statistics: all but those inside a server."""
        return [outcome for outcome in self.run.outcomes if outcome.over_fabric]

    @cached_property
    def ended_legs(self) -> EndedLegs:
        """Those of `over_fabric`."""
        return EndedLegs.of(self.over_fabric)

    @cached_property
    def ideal_s(self) -> dict[int, float]:
        """By transfer id: its time on a non-blocking fabric with the same NICs."""
        times_s = ideal_times(self.job, self.run.outcomes)
        return {outcome.transfer.id: time_s for outcome, time_s in zip(self.run.outcomes, times_s, strict=True)}

    @cached_property
    def alone_s(self) -> dict[int, float]:
        return alone_times(self.run)

    def timed_outcomes(self, workload: str | None = None) -> TimedOutcomes:
        """The transfers of one workload, or of all, with their ideal times."""
        if workload is None or len(self.job.workloads) == 1:
            return TimedOutcomes(self.run.outcomes, self.ideal_s, self.alone_s)
        outcomes = [outcome for outcome in self.run.outcomes if outcome.workload == workload]
        return TimedOutcomes(outcomes, self.ideal_s, self.alone_s)

    @cached_property
    def workloads(self) -> dict[str, WorkloadRun[Any]]:
        """Each workload's part of the run, by name."""
        return {named.name: self._workload_run(named) for named in self.job.workloads}

    @cached_property
    def analyses(self) -> dict[str, Analysis[Any, Any]]:
        """By name, for the workloads that have an analysis and reported their record before the run ended."""
        found = {named.name: workload_type(named.type).analysis for named in self.job.workloads}
        return {name: analysis for name, analysis in found.items() if analysis and name in self.run.records}

    @cached_property
    def metrics(self) -> dict[str, ResultModel]:
        """What each of `analyses` found."""
        return {name: analysis.measure(self.workloads[name]) for name, analysis in self.analyses.items()}

    @cached_property
    def span_s(self) -> float:
        """From the first start to the last arrival, or for as long as a user's programs ran."""
        if self.job.program_gpus and self.run.link_use:
            return float(self.run.link_use.times_s[-1])
        ends_s = self.ended_legs.end_s
        span_s = float(ends_s.max()) - self.over_fabric[0].start_s if len(ends_s) else 0.0
        return max(span_s, self.run.bulk.span_s) if self.run.bulk else span_s

    @cached_property
    def port_bytes(self) -> NDArray[np.float64]:
        """Real payload bytes by port: from the ports' counters if the engine has them, else from the routes."""
        bulk = self.run.bulk
        if counters := self.run.counters:
            size_factor = self.run.emulation.scale.size_factor if self.run.emulation else 1.0
            return counters.payload_bytes / size_factor + (bulk.steady_bytes if bulk else 0.0)
        legs = self.ended_legs
        totals = bulk.burst_bytes + bulk.steady_bytes if bulk else np.zeros(len(self.fabric.ports))
        np.add.at(totals, legs.ports, np.repeat(legs.size_bytes, legs.hops))
        for stream, route in self.job.routed_streams():
            totals[list(route.ports)] += stream.rate_bps / 8 * self.span_s
        return totals

    @cached_property
    def port_load(self) -> NDArray[np.float64]:
        """The share of the span for which each port was sending."""
        rates_bps = np.array([port.rate_bps for port in self.fabric.ports])
        return 8 * self.port_bytes / rates_bps / self.span_s if self.span_s else np.zeros(len(rates_bps))

    @cached_property
    def node_bytes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The bytes that each node sent, and those that it received."""
        owners = np.array([port.node for port in self.fabric.ports])
        far_ends = owners.reshape(-1, 2)[:, ::-1].ravel()
        sent, received = (np.bincount(nodes, self.port_bytes).astype(np.float64) for nodes in (owners, far_ends))
        return sent, received

    @cached_property
    def mean_queued_bytes(self) -> NDArray[np.float64] | None:
        """By port, over the samples. An emulation skips the times when nothing is sent, so those do not count."""
        return self.run.queues.queued_bytes.mean(axis=0) if self.run.queues else None

    @cached_property
    def peak_queued_bytes(self) -> NDArray[np.int64] | None:
        """By port: from the ports' counters if the engine keeps it there, else from the samples."""
        if self.run.counters and self.run.counters.peak_queued_bytes is not None:
            return self.run.counters.peak_queued_bytes
        return self.run.queues.queued_bytes.max(axis=0) if self.run.queues else None

    @cached_property
    def deepest_port(self) -> int | None:
        """The switch port that had the deepest queue, if any had one."""
        if (peaks := self.peak_queued_bytes) is None:
            return None
        peaks = peaks * np.array([port.node >= self.fabric.gpus for port in self.fabric.ports])
        return int(peaks.argmax()) if peaks.any() else None

    @property
    def real_queue_depths(self) -> bool:
        """Whether the queues are those of a RoCE switch: modelled, or emulated with real sizes and thresholds."""
        emulation = self.run.emulation
        return bool(self.run.roce) and (not emulation or emulation.scale.size_factor == 1)

    @cached_property
    def contention(self) -> Contention:
        return contention(self.job, self.ended_legs)

    @cached_property
    def backpressure(self) -> Backpressure | None:
        """None without PFC."""
        return Backpressure(self.run.pauses) if self.run.pfc else None

    @cached_property
    def fair_s(self) -> list[float]:
        """For each of `over_fabric`, its time on the same routes with fair sharing and no pauses."""
        return fair_times(self.job, self.over_fabric)

    @cached_property
    def victims(self) -> list[Victim]:
        return self.backpressure.victims(self.over_fabric, self.fair_s) if self.backpressure else []

    def _workload_run(self, named: NamedWorkload) -> WorkloadRun[Any]:
        timed = self.timed_outcomes(named.name)
        return WorkloadRun(
            self.job,
            named,
            record=self.run.records.get(named.name),
            outcomes=timed.outcomes,
            other_outcomes=[outcome for outcome in self.run.outcomes if outcome.workload != named.name],
            ideal_s=self.ideal_s,
            statistics=transfer_statistics(timed),
            counters=self.run.counters,
        )

"""The observer that keeps what an engine reports of one job."""

from collections.abc import Sequence

import numpy as np

from zcube.results.run import QueueSamples, Run
from zcube.testbed.model.job import Job
from zcube.testbed.model.link_use import LinkUse
from zcube.testbed.model.measurements import BulkTotals, Emulation, Pause, PfcTotals, PortCounters, RoceTotals
from zcube.testbed.model.observer import (
    TRANSFER_OBSERVATIONS,
    ChangeApplied,
    Observation,
    Observer,
    QueuesSampled,
    TransferStarted,
    WorkloadRecorded,
)
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.statistics.thinning import ThinnedSamples


class Recorder(Observer):
    """Whenever the engine stops, and however it stops, `run` gives what had been reported by then."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._outcomes: dict[int, Outcome] = {}  # by transfer id
        self._changes: list[ChangeApplied] = []
        self._records: dict[str, object] = {}
        self._queues = ThinnedSamples[QueuesSampled](len(job.fabric.ports))
        self._pauses: list[Pause] = []
        self._counters: PortCounters | None = None
        self._pfc: PfcTotals | None = None
        self._roce: RoceTotals | None = None
        self._emulation: Emulation | None = None
        self._bulk: BulkTotals | None = None
        self._link_use: LinkUse | None = None

    @property
    def has_traffic(self) -> bool:
        """Whether any transfer, or a user's program, had started."""
        return bool(self._outcomes or (self._job.program_gpus and self._records))

    def observe(self, observation: Observation) -> None:
        # There may be millions of these, and `match` takes several times as long as `isinstance`.
        if isinstance(observation, TRANSFER_OBSERVATIONS):
            outcome = observation.outcome
            number = outcome.transfer.id
            if type(observation) is TransferStarted and number in self._outcomes:
                raise ValueError(f"the workload {outcome.workload} gave two transfers the id {number}")
            self._outcomes[number] = outcome
            return
        match observation:
            case QueuesSampled():
                self._queues.add(observation)
            case Pause():
                self._pauses.append(observation)
            case ChangeApplied():
                self._changes.append(observation)
            case WorkloadRecorded():
                self._records[observation.name] = observation.record
            case PortCounters():
                self._counters = observation
            case PfcTotals():
                self._pfc = observation
            case RoceTotals():
                self._roce = observation
            case Emulation():
                self._emulation = observation
            case BulkTotals():
                self._bulk = observation
            case LinkUse():
                self._link_use = observation

    def run(self, failure: str | None = None, expected: Sequence[Outcome] = ()) -> Run:
        """If the run was cut short, those of the `expected` transfers that never started count as unfinished."""
        failure = self._deadlock() or failure
        if not failure and not self._records:
            raise RuntimeError("the engine returned without playing the job to its end")
        outcomes = list(self._outcomes.values())
        if failure:
            outcomes += [
                Outcome(outcome.transfer, outcome.start_s, outcome.over_fabric, workload=outcome.workload)
                for outcome in expected
                if outcome.transfer.id not in self._outcomes
            ]
        return Run(
            self._job,
            outcomes,
            failure,
            changes=self._changes,
            records=self._records,
            queues=self._queue_samples(),
            counters=self._counters,
            pauses=self._pauses,
            pfc=self._pfc,
            roce=self._roce,
            emulation=self._emulation,
            bulk=self._bulk,
            link_use=self._link_use,
        )

    def _deadlock(self) -> str | None:
        if not self._pfc or not (ports := self._pfc.deadlock):
            return None
        fabric = self._job.fabric
        return f"PFC deadlock: {' → '.join(fabric.names[fabric.ports[port].node] for port in (*ports, ports[0]))}"

    def _queue_samples(self) -> QueueSamples | None:
        if not self._queues.kept:
            return None
        times_s, queued_bytes = zip(*self._queues.kept, strict=True)
        return QueueSamples(np.array(times_s), np.array(queued_bytes))

"""How an engine reports a run: it passes observations to an observer, as things happen.

Observations are plain values that can be pickled. Times are real, and count from the start of the job.
Those of one type arrive in order of time; those of different types may be a fraction of a second apart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.link_use import LinkUse
from zcube.testbed.model.measurements import BulkTotals, Emulation, Pause, PfcTotals, PortCounters, RoceTotals
from zcube.testbed.model.outcome import Outcome


class Note(NamedTuple):
    """A message for the user."""

    text: str


class JobStarted(NamedTuple):
    job: Job
    expected: Sequence[Outcome] | None  # its transfers, if the engine has forecast them


class JobEnded(NamedTuple):
    job: Job
    stopped: bool  # by an error or an interruption


class TransferStarted(NamedTuple):
    outcome: Outcome


class TransferEnded(NamedTuple):
    """Its last byte has arrived, or it has been given up."""

    outcome: Outcome


class TransferUnfinished(NamedTuple):
    """The run stopped while this transfer was on its way."""

    outcome: Outcome


# For `isinstance`, which is faster with a tuple than with a union.
TRANSFER_OBSERVATIONS = (TransferStarted, TransferEnded, TransferUnfinished)


class ChangeApplied(NamedTuple):
    """The scenario's events of one moment have happened: failures, repairs or slowed links."""

    change: Change
    hit: list[int]  # the ids of the transfers that it interrupted or slowed


class QueuesSampled(NamedTuple):
    time_s: float
    queued_bytes: NDArray[np.int64]  # by port


class BytesSent(NamedTuple):
    time_s: float
    sent_bytes: NDArray[Any]  # by port: the payload so far. Only the differences between two of these have a meaning


class PortPaused(NamedTuple):
    """PFC has stopped a port. A `Pause` follows when it resumes, or when the run ends."""

    port: int
    time_s: float


class WorkloadRecorded(NamedTuple):
    """At the end of the run: what `Workload.record` returned."""

    name: str
    record: object


Observation = (
    Note
    | JobStarted
    | JobEnded
    | TransferStarted
    | TransferEnded
    | TransferUnfinished
    | ChangeApplied
    | QueuesSampled
    | BytesSent
    | PortPaused
    | Pause
    # These come once, at the end of the run.
    | WorkloadRecorded
    | BulkTotals
    | PortCounters
    | LinkUse
    | PfcTotals
    | RoceTotals
    | Emulation
)


class Observer:
    """Ignores everything. A subclass picks out the observations that it needs."""

    def observe(self, observation: Observation) -> None:
        pass


class ObserverGroup(Observer):
    """Passes each observation to several observers."""

    def __init__(self, *observers: Observer) -> None:
        self._observers = observers

    def observe(self, observation: Observation) -> None:
        for observer in self._observers:
            observer.observe(observation)

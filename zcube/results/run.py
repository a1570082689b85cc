"""Everything that an engine reported of one job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.job import Job
from zcube.testbed.model.link_use import LinkUse
from zcube.testbed.model.measurements import BulkTotals, Emulation, Fault, Pause, PfcTotals, PortCounters, RoceTotals
from zcube.testbed.model.observer import ChangeApplied
from zcube.testbed.model.outcome import Outcome


@dataclass(frozen=True)
class QueueSamples:
    times_s: NDArray[np.float64]
    queued_bytes: NDArray[np.int64]  # sample × port


@dataclass(frozen=True)
class Run:
    """A field is None if the engine does not measure it, or if the run was cut short before it was reported."""

    job: Job
    outcomes: Sequence[Outcome]  # in order of their starts
    failure: str | None = None  # why it did not get to its end
    changes: Sequence[ChangeApplied] = ()  # those that came before the run ended
    records: Mapping[str, object] = field(default_factory=dict)  # by workload
    queues: QueueSamples | None = None
    counters: PortCounters | None = None
    pauses: Sequence[Pause] = ()
    pfc: PfcTotals | None = None
    roce: RoceTotals | None = None
    emulation: Emulation | None = None
    bulk: BulkTotals | None = None
    link_use: LinkUse | None = None

    @property
    def faults(self) -> tuple[Fault, ...] | None:
        """The reasons not to trust an emulation's times. None if there is nothing that could be checked."""
        sent = any(leg.end_s is not None for outcome in self.outcomes for leg in outcome.legs)
        sent |= bool(self.job.program_gpus and self.counters and self.counters.frames.any())
        return self.emulation.faults if self.emulation and not self.failure and sent else None

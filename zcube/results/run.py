"""What any engine hands back for one workload on one fabric."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zcube.engines.emulated.verdict import Evidence
from zcube.testbed.emulation.pfc.log import PauseLog
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.scale import Scale


@dataclass(frozen=True)
class Emulation:
    """What only a packet engine can measure. Arrays are indexed by port, after sample if they have two axes."""

    scale: Scale
    datapath: str
    wall_s: float
    payload_bytes: NDArray[np.int64]
    frames: NDArray[np.int64]
    drops: NDArray[np.int64]
    marks: NDArray[np.int64]
    sample_times_s: NDArray[np.float64]  # real
    queued_bytes: NDArray[np.int64]
    evidence: Evidence
    recoveries_s: list[float]  # by change; real
    pause_log: PauseLog | None  # with the pauses in real time


@dataclass(frozen=True)
class Run:
    outcomes: list[Outcome]
    emulation: Emulation | None = None
    failure: str | None = None  # why it did not get to the end
    hit: list[list[int]] = field(default_factory=list)  # by change, the transfers that it interrupted or slowed
    log: object = None  # the workload's own

    @property
    def deadlocked(self) -> bool:
        """That is the modelled network's fault, so it is a result, and other runs go on."""
        return bool(self.emulation and self.emulation.pause_log and self.emulation.pause_log.deadlock)

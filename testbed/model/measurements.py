"""What an engine with queues can measure beyond the transfers. Arrays and lists are indexed by port."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.scale import Scale


class Pause(NamedTuple):
    """A time for which PFC stopped one port. If a run has too many to list, it stands for several in a row."""

    port: int
    start_s: float
    end_s: float
    cause: int | None  # the next switch's port at which its frames waited longest; None if none of them left
    filling_s: float  # when those frames began to arrive
    pauses: int = 1
    paused_share: float = 1.0  # of the time from its start to its end

    @property
    def paused_s(self) -> float:
        return self.paused_share * (self.end_s - self.start_s)


@dataclass(frozen=True)
class PortCounters:
    """Totals for the whole run. In an emulation they are as emulated, not scaled back."""

    payload_bytes: NDArray[np.int64]
    frames: NDArray[np.int64]
    drops: NDArray[np.int64]
    marks: NDArray[np.int64]  # frames marked with ECN
    peak_queued_bytes: NDArray[np.int64] | None = None  # None if only the samples tell


class BulkTotals(NamedTuple):
    """The traffic that was not listed as transfers."""

    burst_bytes: NDArray[np.float64]  # by port
    steady_bytes: NDArray[np.float64]  # by port; no counter has seen these
    legs: int  # of the bursts
    span_s: float


@dataclass(frozen=True)
class PfcTotals:
    peak_held_bytes: list[int]  # the most of a port's frames that the next switch held at once
    deadlock: list[int]  # a cycle of ports that paused each other for good; empty if there was none
    frames: list[tuple[float, bytes]]  # the pause frames, each with its time of day or a model's time


class RateSample(NamedTuple):
    """How fast a transfer went between two times."""

    transfer: int
    start_s: float
    end_s: float
    delivered_bps: float  # payload
    allowed_bps: float | None  # by congestion control, at the end of that time; None once the transfer has ended


@dataclass(frozen=True)
class RoceTotals:
    cnps: int
    rates: list[RateSample]  # of the slowest transfers
    step_s: float | None = None  # of the shortcut, if the run took it


@dataclass(frozen=True)
class Evidence:
    """Signs of whether an emulation kept up.

    Times are on the machine's clock. None means that the run was too short to tell.
    """

    drain_ratio: float | None  # what backlogged ports sent, over what their rate allowed
    starved_share: float | None  # of the time that queue pairs were active, with no frame in a modelled queue
    frames: int  # counted at every hop
    frames_lost: int  # outside the modelled queues
    queue_drops: int
    retransmissions: int
    timeouts: int
    timeout_s: float
    transfers: int
    mean_transfer_s: float
    coarse_transfers: int  # those that shrank to too few frames for each queue pair
    mean_start_delay_s: float
    mean_notice_delay_s: float
    cpu_saturated_share: float
    cpu_stolen_share: float
    pause_actions: int = 0  # PFC's pauses and resumes
    late_pause_actions: int = 0  # after the headroom could have filled, or the queue could have emptied
    worst_pause_lateness_s: float = 0.0
    slowing_error_s: float = 0.0  # what a transfer can have gained or lost because a link changed its rate late
    late_control_share: float = 0.0  # of the time that DCQCN's loop ran, spent in gaps that starve the sockets
    stalled_share: float | None = None  # of the transfers' time, with no port on a queue pair's route busy
    sensitivity: float = (
        1.0  # the share that the mean transfer grows by, for each share of the links' rate that is lost
    )


class Fault(NamedTuple):
    """A reason not to trust an emulation's times."""

    reason: str
    remedy: str
    slower_helps: bool = True  # whether sending the same frames more slowly could fix it


@dataclass(frozen=True)
class Emulation:
    """How a run with real packets was scaled, and how well the machine kept up."""

    scale: Scale
    datapath: str  # what forwarded the frames
    wall_s: float
    recoveries_s: list[float]  # for each change of the cables, the real time until traffic could go on
    evidence: Evidence
    faults: tuple[Fault, ...]
    error_bound: float | None  # of the mean transfer time, as a share of it
    mtu: int
    window_bytes: int  # of a queue pair, if congestion_control is `window`
    verified_bytes: int | None  # that receivers compared with what was sent; None if the sender does not do that

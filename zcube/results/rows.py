"""The rows of the CSV files in a fabric's folder. Each case has its own rows, and its own clock from zero.

A column that earlier results lack has a default.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.workload import ONLY_WORKLOAD


class TransferRow(NamedTuple):
    id: int
    src: str
    dst: str
    bytes: int
    start_s: float
    completion_s: float | None
    ideal_s: float
    avoidable_s: float | None
    case: str
    via: str
    retransmissions: int | None
    paths: str | None
    ports: str | None
    waited_s: float = 0.0
    interruptions: int = 0
    cut_off: int = 0
    victim: int | None = None
    alone_s: float | None = None
    workload: str = ONLY_WORKLOAD  # written only if the scenario names its workloads


class TransferTimes(NamedTuple):
    """What a report needs of a `TransferRow`. Whole rows would take a gigabyte for each million."""

    completion_s: float | None
    ideal_s: float
    via: str
    workload: str


class PortRow(NamedTuple):
    """The two ends of a cable are in adjacent rows."""

    case: str
    port: str
    node: str
    peer: str
    peer_port: str
    tier: str
    rate_bps: int
    bytes: int
    load: float
    overloaded_s: float
    emulated_bytes: int | None
    frames: int | None
    drops: int | None
    mean_queued_bytes: int | None
    peak_queued_bytes: int | None
    ecn_marks: int | None = None
    pauses: int | None = None
    paused_s: float | None = None
    peak_held_bytes: int | None = None
    failed: int = 0
    own_name: str | None = None


class NodeRow(NamedTuple):
    case: str
    node: str
    role: str
    sent_bytes: int
    received_bytes: int


class PauseRow(NamedTuple):
    case: str
    port: str
    peer: str
    start_s: float
    duration_s: float
    waited_for: str | None
    root: str | None
    pauses: int = 1  # more if the run had too many to list
    paused_s: float | None = None  # without the gaps between them
    id: int | None = None  # within its case
    waited_for_id: int | None = None  # the pause of `waited_for` that held its frames up; None if that port is the root


class RateRow(NamedTuple):
    """How fast one of the slowest transfers went between two times."""

    case: str
    id: int
    src: str
    dst: str
    start_s: float
    end_s: float
    delivered_bps: int
    allowed_bps: int | None


@dataclass(frozen=True)
class QueueColumns:
    """One case's part of queues.csv."""

    times_s: NDArray[np.float64]
    queued_bytes: Mapping[str, NDArray[Any]]  # by port, for each sample; a port that is missing never had a queue


@dataclass(frozen=True)
class LinkUseColumns:
    """One case's part of link_use.csv."""

    times_s: NDArray[np.float64]  # the intervals' edges
    loads: Mapping[str, NDArray[np.float64]]  # by port, for each interval; a port that is missing sent nothing


@dataclass(frozen=True)
class RunRows:
    """All the rows of one case on one fabric."""

    transfers: Iterable[TransferRow] | Iterable[TransferTimes]  # the first to be written, the second as read
    ports: Sequence[PortRow]
    nodes: Sequence[NodeRow]
    queues: QueueColumns | None  # None if the engine has no queues
    pauses: Sequence[PauseRow] | None  # None without PFC
    workloads: Mapping[str, Sequence[Any]]  # by workload, the rows of its own file
    rates: Sequence[RateRow] | None = None  # None without RoCE's settings
    link_use: LinkUseColumns | None = None  # None if the engine does not count it

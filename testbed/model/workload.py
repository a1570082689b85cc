"""Transfers, and the interface through which a workload runs unchanged on every engine."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from zcube.testbed.model.fabric import Fabric


class Transfer(NamedTuple):
    id: int
    src: int
    dst: int
    size_bytes: int
    reuses_paths: bool = False  # its GPUs keep their queue pairs, so a hash gives it the paths that it gave before


class Stream(NamedTuple):
    """Background traffic: a constant rate that does not back off, for the whole run."""

    src: int
    dst: int
    rate_bps: float


class WorkloadNetwork(Protocol):
    """What a workload sees of an engine. Times are real, not emulated."""

    now_s: float
    fabric: Fabric
    nvlink_bps: float

    def send(self, transfer: Transfer, waited_s: float = 0.0) -> None: ...

    def call_at(self, time_s: float, action: Callable[[], None]) -> None: ...

    def reaches(self, src: int, dst: int) -> bool: ...

    def cables_crossed(self) -> int:
        """By the longest route of the transfer that has just finished."""

    def crowding(self, src: int, dst: int) -> float:
        """With a new transfer spread over the pair's paths, how many times its rate a path's busiest link
        would be offered, on average. It is 1 if nothing would hold the transfer up."""


class Workload(Protocol):
    @property
    def queue_pairs(self) -> int: ...

    @property
    def background(self) -> tuple[Stream, ...]: ...

    @property
    def first_id(self) -> int:
        """Paths are drawn from a transfer's id less this, so a case has the same ones alone or after others."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know of how it was made."""

    @property
    def log(self) -> object:
        """What it has recorded of its latest run beyond the transfers, if anything."""

    def begin(self, network: WorkloadNetwork) -> None:
        """Start from time zero. One workload is played many times, so this forgets any earlier run."""

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        """Hear that a transfer's last byte has arrived."""

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        """Hear that a transfer was given up, because a failure has cut its GPUs off from each other."""

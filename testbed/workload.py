"""Transfers, and the interface through which a workload runs unchanged on every engine."""

from collections.abc import Callable
from typing import NamedTuple, Protocol


class Transfer(NamedTuple):
    id: int
    src: int
    dst: int
    size_bytes: int


class Stream(NamedTuple):
    """Background traffic: a constant rate that does not back off, for the whole run."""

    src: int
    dst: int
    rate_bps: float


class Network(Protocol):
    """What a workload sees of an engine. Times are real, not emulated."""

    now_s: float

    def send(self, transfer: Transfer) -> None: ...

    def call_at(self, time_s: float, action: Callable[[], None]) -> None: ...


class Workload(Protocol):
    @property
    def queue_pairs(self) -> int: ...

    @property
    def background(self) -> tuple[Stream, ...]: ...

    @property
    def first_id(self) -> int:
        """Paths are drawn from a transfer's id less this, so a case has the same ones alone or after others."""

    def begin(self, network: Network) -> None:
        """Start from time zero. One workload is played many times, so this forgets any earlier run."""

    def finished(self, network: Network, transfer: Transfer) -> None:
        """Hear that a transfer's last byte has arrived."""

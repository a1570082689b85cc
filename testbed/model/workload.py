"""Transfers, and the interface through which a workload runs unchanged on every engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol

from zcube.testbed.model.bulk import BulkNetwork, Mesh
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.programs import Hosts
from zcube.testbed.model.routing import Route

ONLY_WORKLOAD = "main"  # the name of a scenario's `workload`

# What an engine carries: bulk traffic too, by fair shares or through queues; or, as real packets do, only transfers.
Medium = Literal["shares", "queues", "transfers"]
SenderName = Literal["builtin", "mooncake"]  # what sends a workload's transfers as real packets
BulkPriority = Literal["same", "higher", "lower"]  # of bulk traffic, against all the transfers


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


class Planned(NamedTuple):
    """The transfers that a workload will send if nothing fails."""

    transfers: int
    pair: Callable[[int], tuple[int, int]] | None = None  # the sender and receiver of the nth, if they are known


class WorkloadNetwork(Protocol):
    """The fabric and the clock, as a workload sees them on any engine. Times are real, not emulated."""

    @property
    def now_s(self) -> float: ...

    @property
    def fabric(self) -> Fabric: ...

    @property
    def nvlink_bps(self) -> float: ...

    @property
    def medium(self) -> Medium: ...

    @property
    def next_change_s(self) -> float:
        """When the next failure or repair is due. It is infinite if there is none."""

    @property
    def hosts(self) -> Hosts | None:
        """Where a workload that has `program_gpus` runs its programs. None in a model."""

    def draw(self, src: int, dst: int) -> Sequence[Route]:
        """The routes that the policy would give two GPUs' queue pairs on an idle fabric. There may be none."""

    def bulk(self) -> BulkNetwork:
        """The way to send traffic that is too fine to list as transfers. The medium `transfers` has none."""

    def connect(self, pairs: Sequence[tuple[int, int]]) -> Mesh | None:
        """A mesh for bulk traffic, which lasts until the next failure or repair. None if a pair is cut off."""

    def send(self, transfer: Transfer, waited_s: float = 0.0) -> None:
        """Start a transfer now. No other transfer of this workload may have the same id."""

    def call_at(self, time_s: float, action: Callable[[], None]) -> None:
        """Call `action` when the clock reaches that time."""

    def reaches(self, src: int, dst: int) -> bool:
        """Whether any path between the two GPUs is working."""

    def paths(self, src: int, dst: int) -> list[PathOption]:
        """Those that the routing policy may use between two GPUs at this moment, with their loads."""

    def cables_crossed(self) -> int:
        """The number of cables on the longest route of the transfer that has just finished."""

    def crowding(self, src: int, dst: int) -> float:
        """How overloaded the paths between two GPUs would be with one more transfer spread over them.

        It is the load offered to a path's busiest link over that link's rate, averaged over the paths.
        It is 1 if nothing would slow the transfer.
        """


class Workload(ABC):
    """Starts transfers, and is told when they end.

    One workload is played many times, and is pickled for other processes. Each run plays a shallow copy,
    so everything that changes during a run must be created in `begin`.
    """

    waits_for_slowest: ClassVar[bool] = False  # whether its result is set by its slowest transfers, not by their mean

    @property
    def bulk_priority(self) -> BulkPriority:
        return "same"

    @property
    def program_gpus(self) -> tuple[int, ...]:
        """The GPUs on whose hosts it runs real programs, whose traffic is not known beforehand."""
        return ()

    @abstractmethod
    def begin(self, network: WorkloadNetwork) -> None:
        """Start the run, at time zero."""

    def planned(self, fabric: Fabric) -> Planned | None:
        """With this, a run that is too large is refused before it starts. Without, it stops at the limit."""
        return None

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:  # noqa: B027
        """Called when a transfer's last byte has arrived."""

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:  # noqa: B027
        """Called when a transfer is given up, because a failure has cut its GPUs off from each other."""

    def changed(self, network: WorkloadNetwork) -> None:  # noqa: B027
        """Called after each failure or repair."""

    def check_medium(self, medium: Medium) -> None:  # noqa: B027
        """Raise an InputError if the workload cannot be played on an engine of this kind."""

    def record(self) -> object:
        """What the run has shown beyond its transfers, for the workload's analysis. None if there is nothing."""
        return None


@dataclass(frozen=True)
class NamedWorkload:
    """A workload with its place in a job, which may have several."""

    workload: Workload
    queue_pairs: int
    name: str = ONLY_WORKLOAD
    type: str = "flows"
    case: str = ""  # which of its own cases this is
    background: tuple[Stream, ...] = ()
    notes: tuple[str, ...] = ()  # what a reader of the results should know of how the traffic was made
    id_offset: int = 0  # added to its transfers' ids, so that they differ from other workloads'
    first_id: int = 0  # paths are drawn from an id less this, so a case has the same ones alone or after others
    sender: SenderName = "builtin"

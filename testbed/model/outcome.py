"""What happened to each transfer. Times and sizes are real, not emulated."""

from dataclasses import dataclass, field

from zcube.testbed.model.routing import Route
from zcube.testbed.model.workload import ONLY_WORKLOAD, Transfer


@dataclass(slots=True, eq=False)
class Leg:
    """One queue pair's share of a transfer, on one route. A failure ends a leg early, and another takes over."""

    route: Route
    size_bytes: float  # once it has ended, what it delivered
    start_s: float
    demand_bps: int  # its part of the NIC's rate
    takes_over: bool = False
    end_s: float | None = None
    retransmissions: int | None = None
    held_s: float = 0.0  # after its start, until the emulated switches had their new rules


@dataclass(slots=True, eq=False)
class Outcome:
    transfer: Transfer
    start_s: float
    over_fabric: bool  # or else over NVLink
    waited_s: float = 0.0  # before it started, for a decode GPU with room
    workload: str = ONLY_WORKLOAD  # the name of the one that sent it
    legs: list[Leg] = field(default_factory=list)
    completion_s: float | None = None  # None if the last byte never arrived
    interruptions: int = 0
    cut_off: bool = False  # given up, with no path left between its GPUs

    @property
    def routes(self) -> list[Route]:
        return [leg.route for leg in self.legs]

    @property
    def first_legs(self) -> int:
        """How many legs it started with."""
        return sum(not leg.takes_over for leg in self.legs)

    @property
    def pair_bytes(self) -> float:
        """The bytes that each of its queue pairs had to send at the start."""
        return self.transfer.size_bytes / max(1, self.first_legs)

    @property
    def retransmissions(self) -> int | None:
        counts = [leg.retransmissions for leg in self.legs if leg.retransmissions is not None]
        return sum(counts) if counts else None

"""Real programs on the GPUs' hosts, as a workload sees them. Only engines with real packets have hosts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from zcube.testbed.model.routing import Route

Peers = Mapping[int, Mapping[int, Sequence[Route]]]  # by GPU and then by peer: a route for each queue pair


class ProgramState(NamedTuple):
    gpu: int
    status: int | None  # its exit status, or minus the signal that killed it; None while it runs
    wall_s: float  # how long it has run, on the machine's clock
    output: str  # the end of what it has printed


class Hosts(Protocol):
    @property
    def stretch(self) -> float:
        """How many seconds of the machine's clock one real second lasts."""

    def launch(self, command: Sequence[str], peers: Peers, timeout_s: float) -> None:
        """Start the command on each GPU of `peers`, which are ranked in that order."""

    def wait_briefly(self) -> float | None:
        """Returns the time now, or None if all have ended. Raises a MachineError if one has failed or is overdue."""

    def states(self) -> list[ProgramState]:
        """By rank."""

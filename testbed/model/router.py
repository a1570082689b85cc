"""What an engine asks of a routing policy."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.load import Load
from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.routing import Route
from zcube.testbed.model.workload import Transfer

PerPacket = Literal["in-turn", "shortest-queue"]
Chosen = Sequence[Route] | dict[Route, float]  # a route for each queue pair: with equal shares, or with weights


class Demand(NamedTuple):
    transfer: Transfer
    queue_pairs: int
    key: str  # the seed of this transfer's random choices
    time_s: float


class Router(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def collisions(self) -> str:
        """Why queue pairs meet on a link between switches, for reports."""

    @property
    def per_packet(self) -> PerPacket | None:
        """How switches pick each packet's way, on an engine that can model that."""

    @property
    def fabric(self) -> Fabric: ...

    @property
    def lanes(self) -> int:
        """How many ways to one NIC port the emulator's addresses must tell apart."""

    @property
    def down(self) -> frozenset[int]:
        """The cables that are down, which routes avoid."""

    def fresh(self) -> "Router":
        """The same policy, with no memory of earlier choices."""

    def without(self, cables: frozenset[int]) -> "Router":
        """The same policy, with just those cables down."""

    def candidates(self, src: int, dst: int) -> list[Route]:
        """Every route that the policy may use between two GPUs; none if they are cut off from each other."""

    def options(self, src: int, dst: int, load: Load) -> dict[PathOption, Route]:
        """The candidates, as users' code is shown them."""

    def carries(self, route: Route) -> bool:
        """Whether a route that was chosen in some other state of the cables is still good."""

    def choose(self, demand: Demand, load: Load) -> Chosen:
        """The routes that the transfer is split among."""

    def draw(self, src: int, dst: int, queue_pairs: int, key: str) -> Sequence[Route]:
        """Routes as a hash would pick them, whatever the policy. The same key gives the same routes."""


def shares_of(chosen: Chosen) -> list[tuple[Route, float]]:
    """Each route with its share of the transfer."""
    if isinstance(chosen, dict):
        total = sum(chosen.values())
        return [(route, weight / total) for route, weight in chosen.items()]
    return [(route, 1 / len(chosen)) for route in chosen]

"""Routes, rules, and what an engine asks of a router."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from testbed.fabric import Fabric, peer


class Route(NamedTuple):
    """One path, as the ports that a frame leaves by.

    Switches never hash. The sender writes `lane` and the receiving NIC port into the destination
    address, and the rules match those, so a route is the same on every engine.
    """

    ports: tuple[int, ...]
    lane: int = 0

    def nodes(self, fabric: Fabric) -> list[str]:
        crossed = [fabric.ports[self.ports[0]].node, *map(fabric.far_node, self.ports)]
        return [fabric.names[node] for node in crossed]

    def exit_port(self, fabric: Fabric) -> int:
        """The number of the sending NIC's port."""
        return fabric.ports[self.ports[0]].number

    def entry_port(self, fabric: Fabric) -> int:
        """The number of the receiving NIC's port."""
        return fabric.ports[peer(self.ports[-1])].number


class Rule(NamedTuple):
    """Send matching frames out of a switch port. A field that is None matches anything."""

    gpu: int | None
    nic_port: int | None
    lane: int | None
    out_port: int

    @property
    def priority(self) -> int:
        """A rule for one GPU beats a rule for a whole lane. Rules of equal priority never overlap."""
        return 100 if self.gpu is None else 200


@dataclass(frozen=True)
class Forwarding:
    """All that switches and hosts must be told for a policy's routes to work."""

    rules: dict[int, list[Rule]]  # by switch
    lanes: int
    default_exits: dict[int, int]  # receiving NIC port -> sending NIC port, for programs that choose none


class Router(Protocol):
    name: str
    collisions: str  # why queue pairs meet on a link between switches, for reports
    fabric: Fabric

    def candidates(self, src: int, dst: int) -> list[Route]:
        """Every route that the policy may use between two GPUs."""

    def choose(self, src: int, dst: int, queue_pairs: int, key: str) -> tuple[Route, ...]:
        """A route for each queue pair. The same key gives the same routes."""

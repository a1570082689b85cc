"""Routes, and the rules that make switches follow them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zcube.testbed.model.fabric import Fabric, peer

DETOUR = -1  # the lane of routes that avoid a failure
DROP = 0  # a rule's output port if it drops frames; a switch's ports are numbered from 1


class Route(NamedTuple):
    """One path, as the ports that a frame leaves by.

    Switches never hash. The sender writes `lane` and the receiving NIC port into the destination
    address, and the rules match those, so a route is the same on every engine.
    """

    ports: tuple[int, ...]
    lane: int = 0

    def nodes(self, fabric: Fabric) -> list[str]:
        crossed = [fabric.ports[self.ports[0]].node, *map(fabric.far_node, self.ports)]
        if fabric.switchless:
            crossed = list(dict.fromkeys(node % fabric.gpus for node in crossed))
        return [fabric.names[node] for node in crossed]

    def exit_port(self, fabric: Fabric) -> int:
        """The number of the sending NIC's port."""
        return fabric.ports[self.ports[0]].number

    def entry_port(self, fabric: Fabric) -> int:
        """The number of the receiving NIC's port."""
        return fabric.ports[peer(self.ports[-1])].number


def fixed_cable(fabric: Fabric, cables: Sequence[int], last_hop: int) -> int:
    """The one of a ZCube's parallel cables that carries a GPU's traffic.

    It depends on the GPU's port number on its switch. The GPU's index would not spread the traffic, because the
    GPUs of an odd switch can all have even indices, or all odd ones.
    """
    return cables[(fabric.ports[last_hop].number - 1) % len(cables)]


class Rule(NamedTuple):
    """Send matching frames out of a switch port. A field that is None matches anything."""

    gpu: int | None
    nic_port: int | None
    lane: int | None
    out_port: int

    @property
    def priority(self) -> int:
        """A detour beats a rule for one GPU, which beats one for a whole lane. Equal priorities never overlap."""
        return 300 if self.lane == DETOUR else 100 if self.gpu is None else 200


Rules = dict[int, list[Rule]]  # by switch


@dataclass(frozen=True)
class Forwarding:
    """All that switches and hosts must be told for a policy's routes to work."""

    rules: Rules
    lanes: int  # not counting the lane of detours
    default_exits: dict[int, int]  # receiving NIC port -> sending NIC port, for programs that choose none

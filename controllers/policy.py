"""What routing policies have in common."""

import random
from abc import ABC, abstractmethod

from testbed.fabric import Fabric
from testbed.routing import Route


class Policy(ABC):
    """A policy lists the ways from a leaf to a GPU, one at a time, so no table of all pairs is needed.

    A way depends on the leaf and not on the sender, which is why rules never grow with GPU pairs.
    """

    name: str
    collisions: str

    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric

    @abstractmethod
    def ways(self, leaf: int, dst: int) -> int:
        """How many ways lead from a leaf to a GPU."""

    @abstractmethod
    def way(self, leaf: int, dst: int, index: int) -> Route:
        """One of them, beginning at a port of the leaf."""

    def candidates(self, src: int, dst: int) -> list[Route]:
        return [
            self._route(port, dst, index)
            for port in self.fabric.ports_of[src]
            for index in range(self.ways(self.fabric.far_node(port), dst))
        ]

    def choose(self, src: int, dst: int, queue_pairs: int, key: str) -> tuple[Route, ...]:
        """Queue pairs take turns over the sender's ports; from there each draws its way, as a hash would."""
        rng = random.Random(key)
        ports = self.fabric.ports_of[src]
        first = rng.randrange(len(ports)) if queue_pairs % len(ports) else 0
        exits = [ports[(first + pair) % len(ports)] for pair in range(queue_pairs)]
        return tuple(
            self._route(port, dst, rng.randrange(self.ways(self.fabric.far_node(port), dst))) for port in exits
        )

    def _route(self, port: int, dst: int, index: int) -> Route:
        onward = self.way(self.fabric.far_node(port), dst, index)
        return Route((port, *onward.ports), onward.lane)

"""What all sets of paths have in common."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.routing import Route


class Paths(ABC):
    """The paths of a fabric with no failures, computed one at a time so that no table of all pairs is needed.

    A "way" is the part of a path from the sender's leaf to the receiving GPU.
    It depends on the leaf and not on the sender, which is why rules never grow with GPU pairs.
    """

    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self._ports_and_leaves = Memo(self._find_ports_and_leaves)  # by GPU
        self._every_way = Memo(self._find_every_way)  # by leaf and GPU

    @property
    @abstractmethod
    def lanes(self) -> int:
        """The number of lanes: how many ways to one NIC port the emulator's addresses must tell apart."""

    @abstractmethod
    def ways(self, leaf: int, dst: int) -> int:
        """How many ways lead from a leaf to a GPU."""

    @abstractmethod
    def way(self, leaf: int, dst: int, index: int) -> Route:
        """The way with this index, from a leaf to a GPU. It begins at a port of the leaf."""

    def exits(self, src: int, dst: int) -> list[tuple[int, Sequence[int]]]:
        """The NIC ports that a transfer may leave by, each with the ways that it may take from there."""
        sender = self.fabric.sender(src, dst)
        return [] if sender is None or sender == dst else self._exits(sender, dst)

    def _exits(self, src: int, dst: int) -> list[tuple[int, Sequence[int]]]:
        return [(port, self._every_way[leaf, dst]) for port, leaf in self._ports_and_leaves[src]]

    def _find_ports_and_leaves(self, gpu: int) -> list[tuple[int, int]]:
        return [(port, self.fabric.far_node(port)) for port in self.fabric.ports_of[gpu]]

    def _find_every_way(self, ends: tuple[int, int]) -> Sequence[int]:
        return range(self.ways(*ends))

    def route(self, port: int, dst: int, index: int) -> Route:
        onward, lane = self.way(self.fabric.far_nodes[port], dst, index)
        return Route((port, *onward), lane)

    def fixed_routes(self, src: int, dst: int) -> list[Route] | None:
        """A route for each exit, if no exit has a choice of ways. It is a shortcut, so None is always allowed."""
        return None

    def between(self, src: int, dst: int) -> list[Route]:
        return [self.route(port, dst, index) for port, indices in self.exits(src, dst) for index in indices]

    def destination_group(self, dst: int) -> Hashable:
        """GPUs of one group have the same ways, but for the last hop. It is a shortcut, so each may be its own."""
        return dst

    def is_longer(self, route: Route) -> bool:
        """Whether it is beside the fabric's usual paths."""
        return False

    def acknowledgements(self, route: Route) -> Sequence[int]:
        """Ports on the cables that a route's acknowledgements come back over."""
        return route.ports

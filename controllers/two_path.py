"""ZCube's fixed paths, one per sending port: s → odd(s) → even(d) → d and s → even(s) → odd(d) → d."""

from collections import defaultdict

from controllers.policy import Policy
from testbed.fabric import Fabric, peer
from testbed.routing import Route


class TwoPath(Policy):
    name = "two-path"
    collisions = "the fixed paths of several transfers share a link, and cannot go round"

    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self._cables: dict[tuple[int, int], list[int]] = defaultdict(list)
        for leaf in fabric.leaves:
            for port in fabric.ports_of[leaf]:
                self._cables[leaf, fabric.far_node(port)].append(port)

    def ways(self, leaf: int, dst: int) -> int:
        return 1

    def way(self, leaf: int, dst: int, index: int) -> Route:
        fabric = self.fabric
        last_hop = peer(fabric.ports_of[dst][1 if fabric.role(leaf) == "odd" else 0])
        far_leaf, port_number, _ = fabric.ports[last_hop]
        cables = self._cables[leaf, far_leaf]
        # Parallel cables are shared out by the GPU's place on its switch. Its global index would
        # not do: all GPUs of an odd switch can have the same parity.
        return Route((cables[(port_number - 1) % len(cables)], last_hop))

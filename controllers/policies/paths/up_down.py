"""The paths of two-tier fat-trees: any uplink, then any port of the receiver's NIC that is in the same tree."""

from collections.abc import Hashable

from zcube.controllers.policies.paths.base import Paths
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.routing import Route


class UpDown(Paths):
    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self._uplinks = {
            leaf: [port for port in fabric.ports_of[leaf] if fabric.tier(port) == "fabric"] for leaf in fabric.leaves
        }
        self._downlinks = {leaf: list(map(peer, uplinks)) for leaf, uplinks in self._uplinks.items()}
        self._last_hops = Memo(self._find_last_hops)  # by leaf and GPU

    @property
    def lanes(self) -> int:
        return max(1, *map(len, self._uplinks.values()))

    def ways(self, leaf: int, dst: int) -> int:
        last_hops = self._last_hops[leaf, dst]
        attached = last_hops and self.fabric.ports[last_hops[0]].node == leaf
        return len(last_hops) * (1 if attached else len(self._uplinks[leaf]))

    def way(self, leaf: int, dst: int, index: int) -> Route:
        ports, lane = self.route(peer(self.fabric.ports_of[leaf][0]), dst, index)
        return Route(ports[1:], lane)

    def route(self, port: int, dst: int, index: int) -> Route:
        leaf = self.fabric.far_nodes[port]
        last_hops = self._last_hops[leaf, dst]
        lane, entry = divmod(index, len(last_hops))
        far_leaf = self.fabric.ports[last_hops[entry]].node
        if far_leaf == leaf:
            return Route((port, last_hops[entry]))
        # Every leaf is cabled alike, so the same uplink of two leaves ends at the same spine.
        return Route((port, self._uplinks[leaf][lane], self._downlinks[far_leaf][lane], last_hops[entry]), lane)

    def destination_group(self, dst: int) -> Hashable:
        return tuple(leaf for _, leaf in self._ports_and_leaves[dst])

    def _find_last_hops(self, ends: tuple[int, int]) -> list[int]:
        return self.fabric.last_hops(*ends)

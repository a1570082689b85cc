"""The paths of two-tier fat-trees: any uplink, then any port of the receiver's NIC that is in the same tree."""

from zcube.controllers.policies.paths.base import Paths
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.routing import Route


class UpDown(Paths):
    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self._uplinks = {
            leaf: [port for port in fabric.ports_of[leaf] if fabric.tier(port) == "fabric"] for leaf in fabric.leaves
        }

    @property
    def lanes(self) -> int:
        return max(1, *map(len, self._uplinks.values()))

    def ways(self, leaf: int, dst: int) -> int:
        last_hops = self.fabric.last_hops(leaf, dst)
        attached = last_hops and self.fabric.ports[last_hops[0]].node == leaf
        return len(last_hops) * (1 if attached else len(self._uplinks[leaf]))

    def way(self, leaf: int, dst: int, index: int) -> Route:
        last_hops = self.fabric.last_hops(leaf, dst)
        lane, entry = divmod(index, len(last_hops))
        far_leaf = self.fabric.ports[last_hops[entry]].node
        if far_leaf == leaf:
            return Route((last_hops[entry],))
        # Every leaf is cabled alike, so the same uplink of two leaves ends at the same spine.
        return Route((self._uplinks[leaf][lane], peer(self._uplinks[far_leaf][lane]), last_hops[entry]), lane)

"""The paths of a two-tier fat-tree: any uplink, then any port of the receiver's NIC."""

from controllers.paths.base import Paths
from testbed.fabric import Fabric, peer
from testbed.routing import Route


class UpDown(Paths):
    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self._uplinks = {
            leaf: [port for port in fabric.ports_of[leaf] if fabric.tier(port) == "fabric"] for leaf in fabric.leaves
        }

    def ways(self, leaf: int, dst: int) -> int:
        nic = self.fabric.ports_of[dst]
        return len(nic) * (1 if self.fabric.far_node(nic[0]) == leaf else len(self._uplinks[leaf]))

    def way(self, leaf: int, dst: int, index: int) -> Route:
        nic = self.fabric.ports_of[dst]
        lane, nic_port = divmod(index, len(nic))
        far_leaf, last_hop = self.fabric.far_node(nic[nic_port]), peer(nic[nic_port])
        if far_leaf == leaf:
            return Route((last_hop,))
        # Every leaf is cabled alike, so the same uplink of two leaves ends at the same spine.
        return Route((self._uplinks[leaf][lane], peer(self._uplinks[far_leaf][lane]), last_hop), lane)

"""A fabric's usual paths, and longer ones beside them.

Switches forward by destination and lane, so the paths of one lane to one GPU must form a tree. Here each extra lane
enters the receiver's switch by a different link, and takes a shortest way to that link. A frame can never loop.
"""

from collections.abc import Sequence
from functools import cached_property

from zcube.controllers.policies.paths.base import Paths
from zcube.controllers.policies.paths.equal_cost import MAX_SWITCH_HOPS
from zcube.testbed.emulation.addresses import MAX_LANES
from zcube.testbed.model.fabric import peer
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.routing import Route

MOST_EXTRA_LANES = 32
FEWEST_EXTRA_LANES = 8  # if the usual paths leave fewer, the fabric cannot be emulated with longer ones

Tree = dict[int, int]  # by switch, the port that it forwards by


class WithLongerPaths(Paths):
    def __init__(self, usual: Paths, extra_hops: int, avoid_cycles: bool) -> None:
        """A path may cross `extra_hops` more switches than the longest of the pair's usual ones."""
        super().__init__(usual.fabric)
        self._usual, self._extra_hops, self._avoid_cycles = usual, extra_hops, avoid_cycles
        fabric, self._first_lane = self.fabric, usual.lanes
        self._links = {
            switch: [port for port in fabric.ports_of[switch] if fabric.tier(port) == "fabric"]
            for switch in fabric.switch_nodes
        }
        room = min(MOST_EXTRA_LANES, max(FEWEST_EXTRA_LANES, MAX_LANES - usual.lanes))
        self._extra_lanes = min(room, max(len(self._links[leaf]) for leaf in fabric.leaves))
        self._trees = Memo(self._find_tree)  # by the last switch and the extra lane

    @property
    def lanes(self) -> int:
        return self._first_lane + self._extra_lanes

    def ways(self, leaf: int, dst: int) -> int:
        return self._usual.ways(leaf, dst) + self._extra_lanes * len(self.fabric.last_hops(leaf, dst))

    def way(self, leaf: int, dst: int, index: int) -> Route:
        if index < (usual := self._usual.ways(leaf, dst)):
            return self._usual.way(leaf, dst, index)
        entry, extra_lane = divmod(index - usual, self._extra_lanes)
        last_hop = self.fabric.last_hops(leaf, dst)[entry]
        return Route(self._follow(leaf, last_hop, extra_lane), self._first_lane + extra_lane)

    def exits(self, src: int, dst: int) -> list[tuple[int, Sequence[int]]]:
        """Only the usual ways, so that nothing draws a longer one at random."""
        return self._usual.exits(src, dst)

    def between(self, src: int, dst: int) -> list[Route]:
        usual = self._usual.between(src, dst)
        routes = {route.ports: route for route in usual}
        most_ports = min(MAX_SWITCH_HOPS, max(map(len, routes), default=0) + self._extra_hops)
        for port in dict.fromkeys(route.ports[0] for route in usual):
            leaf = self.fabric.far_nodes[port]
            for last_hop in self.fabric.last_hops(leaf, dst):
                for extra_lane in range(self._extra_lanes):
                    ports = (port, *self._follow(leaf, last_hop, extra_lane))
                    if len(ports) <= most_ports and (not self._avoid_cycles or self._goes_up_then_down(ports)):
                        routes.setdefault(ports, Route(ports, self._first_lane + extra_lane))
        return list(routes.values())

    def is_longer(self, route: Route) -> bool:
        return route.lane >= self._first_lane

    def acknowledgements(self, route: Route) -> Sequence[int]:
        if not self.is_longer(route):
            return self._usual.acknowledgements(route)
        last_switch = self.fabric.ports[route.ports[-1]].node
        return self._follow(last_switch, peer(route.ports[0]), route.lane - self._first_lane)

    def _follow(self, switch: int, last_hop: int, extra_lane: int) -> tuple[int, ...]:
        target, far_nodes, ports = self.fabric.ports[last_hop].node, self.fabric.far_nodes, []
        while switch != target:
            ports.append(self._trees[target, extra_lane][switch])
            switch = far_nodes[ports[-1]]
        return (*ports, last_hop)

    def _find_tree(self, key: tuple[int, int]) -> Tree:
        """A switch that could reach the lane's link only through the target enters by a later link."""
        (target, extra_lane), tree = key, Tree()
        links = self._links[target]
        first = extra_lane * max(len(links), self._extra_lanes) // self._extra_lanes % len(links)
        for link in links[first:] + links[:first]:
            if (neighbour := self.fabric.far_nodes[link]) not in tree:
                tree[neighbour] = peer(link)
                self._grow(tree, neighbour, target, turn=target + extra_lane)
        return tree

    def _grow(self, tree: Tree, root: int, avoided: int, turn: int) -> None:
        """Add shortest ways to `root`. `turn` chooses among equal ones, so that the lanes spread over them."""
        frontier = [root]
        while frontier:
            nearer: dict[int, list[int]] = {}
            for port in (port for switch in frontier for port in self._links[switch]):
                if (far := self.fabric.far_nodes[port]) != avoided and far not in tree:
                    nearer.setdefault(far, []).append(peer(port))
            tree |= {switch: ports[(switch + turn) % len(ports)] for switch, ports in nearer.items()}
            frontier = list(nearer)

    def _goes_up_then_down(self, ports: Sequence[int]) -> bool:
        """Paths that never climb after they have descended cannot make a cycle of buffers (Autonet's up*/down*)."""
        depths = [self._depths[self.fabric.far_nodes[port]] for port in ports[:-1]]
        return not any(
            before < depth > after for before, depth, after in zip(depths, depths[1:], depths[2:], strict=False)
        )

    @cached_property
    def _depths(self) -> dict[int, int]:
        """The switches in order of their distance from the first of their island."""
        import networkx

        layers = networkx.bfs_layers(self.fabric.switch_graph(), sorted(set(self.fabric.islands.values())))
        return {switch: depth for depth, switch in enumerate(switch for layer in layers for switch in sorted(layer))}

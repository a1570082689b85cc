"""The paths of a torus or a mesh: move along the first dimension, then along the second, and so on."""

from collections.abc import Sequence

from zcube.controllers.policies.paths.base import Paths
from zcube.controllers.policies.paths.equal_cost import MAX_SWITCH_HOPS
from zcube.testbed.errors import InputError
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.routing import Route


class DimensionOrder(Paths):
    """To the opposite side of a torus's ring both directions are equally short: lane 0 goes up, and lane 1 down."""

    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        if fabric.wraps_around and sum(size // 2 for size in fabric.dims) >= MAX_SWITCH_HOPS:
            raise InputError(f"some paths cross over {MAX_SWITCH_HOPS} GPUs; add a dimension")
        self._port_to = {
            (router - fabric.gpus, fabric.far_node(port) - fabric.gpus): port
            for router in fabric.switch_nodes
            for port in fabric.ports_of[router][1:]
        }

    @property
    def lanes(self) -> int:
        has_ties = self.fabric.wraps_around and any(size > 2 and size % 2 == 0 for size in self.fabric.dims)
        return 2 if has_ties else 1

    def ways(self, leaf: int, dst: int) -> int:
        return self.lanes

    def way(self, leaf: int, dst: int, index: int) -> Route:
        here, stride, ports = leaf - self.fabric.gpus, 1, []
        for dim, size in enumerate(self.fabric.dims):
            while ahead := (dst // stride - here // stride) % size:
                shorter_direction = 1 if 2 * ahead + index <= size else -1
                step = shorter_direction if self.fabric.wraps_around else ahead
                ports.append(self._port_to[here, (here := self.fabric.along(here, dim, step))])
            stride *= size
        return Route((*ports, self.fabric.ports_of[self.fabric.gpus + dst][0]), index)

    def _exits(self, src: int, dst: int) -> list[tuple[int, Sequence[int]]]:
        distinct = {self.way(self.fabric.gpus + src, dst, lane).ports for lane in range(self.lanes)}
        return [(self.fabric.ports_of[src][0], range(len(distinct)))]

    def acknowledgements(self, route: Route) -> Sequence[int]:
        ports = self.fabric.ports
        return self.way(ports[route.ports[-1]].node, ports[route.ports[0]].node, route.lane).ports

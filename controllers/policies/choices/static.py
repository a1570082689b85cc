"""Each receiver has an uplink of its own, by its place on its leaf, so that an all-to-all never collides."""

from collections import defaultdict
from collections.abc import Sequence

from zcube.testbed.model.fabric import peer
from zcube.testbed.model.load import Load
from zcube.testbed.model.router import Demand, Router
from zcube.testbed.model.routing import Route


def static(router: Router, demand: Demand, load: Load) -> Sequence[Route]:
    fabric, dst = router.fabric, demand.transfer.dst
    by_port: dict[int, list[Route]] = defaultdict(list)
    for route in router.candidates(demand.transfer.src, dst):
        by_port[route.ports[0]].append(route)
    place = fabric.ports[peer(fabric.ports_of[dst][0])].number - 1
    chosen = [routes[(place + turn) % len(routes)] for turn, routes in enumerate(by_port.values())]
    return [chosen[pair % len(chosen)] for pair in range(demand.queue_pairs)]

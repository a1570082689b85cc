"""Each queue pair takes the path that is least loaded when its transfer starts, and stays on it."""

import random
from collections import Counter
from collections.abc import Sequence

from zcube.testbed.model.load import Load
from zcube.testbed.model.router import Demand, Router
from zcube.testbed.model.routing import Route


def adaptive(router: Router, demand: Demand, load: Load) -> Sequence[Route]:
    routes = router.candidates(demand.transfer.src, demand.transfer.dst)
    random.Random(demand.key).shuffle(routes)  # ties must not all fall on the first uplink
    demand_bps = router.fabric.nic_bps / demand.queue_pairs
    own: Counter[int] = Counter()

    def busiest_first(route: Route) -> list[float]:
        """All paths may share their busiest port, such as the last hop. The next busiest then decides."""
        return sorted((load.share(port, (own[port] + 1) * demand_bps) for port in route.ports), reverse=True)

    chosen = []
    for _ in range(demand.queue_pairs):
        chosen.append(min(routes, key=busiest_first))
        own.update(chosen[-1].ports)
    return chosen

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
    pairs_on: Counter[int] = Counter()  # how many of this transfer's queue pairs use each port so far

    def busiest_first(route: Route) -> list[float]:
        """A route's loads, highest first. If routes share their busiest port, the next busiest decides."""
        return sorted((load.share(port, (pairs_on[port] + 1) * demand_bps) for port in route.ports), reverse=True)

    chosen = []
    for _ in range(demand.queue_pairs):
        chosen.append(min(routes, key=busiest_first))
        pairs_on.update(chosen[-1].ports)
    return chosen

"""A transfer is cut into equal slices, one for every path. Each slice arrives in order on its own queue pair."""

from collections.abc import Sequence

from testbed.load import Load
from testbed.router import Demand, Router
from testbed.routing import Route


def spray(router: Router, demand: Demand, load: Load) -> Sequence[Route]:
    return router.candidates(demand.transfer.src, demand.transfer.dst)

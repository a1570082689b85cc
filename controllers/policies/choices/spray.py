"""A transfer is cut into equal slices, one for every path. Each slice arrives in order on its own queue pair."""

from collections.abc import Sequence

from zcube.testbed.model.load import Load
from zcube.testbed.model.router import Demand, Router
from zcube.testbed.model.routing import Route


def spray(router: Router, demand: Demand, load: Load) -> Sequence[Route]:
    return router.candidates(demand.transfer.src, demand.transfer.dst)

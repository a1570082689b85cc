"""A transfer is cut into slices, and each takes the path that would be least overloaded, even if it is longer."""

from collections import Counter, defaultdict

from zcube.controllers.policies.choices.views import RoutingRequest
from zcube.testbed.model.path_option import PathOption

SLICES = 16


def detour(request: RoutingRequest) -> dict[PathOption, int]:
    paths = request.random.sample(request.paths, len(request.paths))  # ties must not all fall on the same link
    slice_bps = request.nic_bps / SLICES
    added_bps: dict[str, float] = defaultdict(float)  # by port: what the slices so far will offer it
    slices: Counter[PathOption] = Counter()

    def cost(path: PathOption) -> tuple[float, int, list[float]]:
        """A longer path wins only if the shorter ones would be overloaded, and more so than it."""
        ports = zip(path.ports, path.loads, path.rates_bps, strict=True)
        loads = [round(load + (added_bps[port] + slice_bps) / rate_bps, 6) for port, load, rate_bps in ports]
        return max(1.0, *loads), len(path.ports), sorted(loads, reverse=True)

    for _ in range(SLICES):
        best = min(paths, key=cost)
        slices[best] += 1
        for port in best.ports:
            added_bps[port] += slice_bps
    return slices

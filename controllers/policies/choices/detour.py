"""A transfer is cut into slices, each of which takes the least overloaded path: a longer one, if that helps."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from zcube.controllers.policies.choices.views import RoutingRequest
from zcube.testbed.model.path_option import PathOption

SLICES = 16


def detour(request: RoutingRequest) -> dict[PathOption, int]:
    """Longer paths load a NIC's ports unevenly, so they are tried only if the bottleneck is between switches."""
    paths = request.random.sample(request.paths, len(request.paths))  # ties must not all fall on the same link
    by_nic_port: dict[str, list[PathOption]] = defaultdict(list)
    for path in [path for path in paths if not path.longer] or paths:
        by_nic_port[path.ports[0]].append(path)
    usual = _Split(request.nic_bps, list(by_nic_port.values()) * max(1, SLICES // len(by_nic_port)))
    loads = list(map(usual.loads, usual.slices))
    at_nics = max(1.0, *(load for first, *_, last in loads for load in (first, last)))
    if all(load <= at_nics for load in itertools.chain(*loads)):
        return usual.slices
    return _Split(request.nic_bps, [paths] * SLICES).slices


class _Split:
    def __init__(self, nic_bps: float, choices: Sequence[Iterable[PathOption]]) -> None:
        """`choices` has the paths that each slice may take."""
        self.slices: Counter[PathOption] = Counter()
        self._added_bps: dict[str, float] = defaultdict(float)  # by port
        self._slice_bps = nic_bps / len(choices)
        for paths in choices:
            best = min(paths, key=self._cost)
            self.slices[best] += 1
            for port in best.ports:
                self._added_bps[port] += self._slice_bps

    def loads(self, path: PathOption, more_bps: float = 0.0) -> list[float]:
        """Of its ports, with the slices so far."""
        ports = zip(path.ports, path.loads, path.rates_bps, strict=True)
        return [round(load + (self._added_bps[port] + more_bps) / rate_bps, 6) for port, load, rate_bps in ports]

    def _cost(self, path: PathOption) -> tuple[float, int, list[float]]:
        loads = self.loads(path, self._slice_bps)
        return max(1.0, *loads), len(loads), sorted(loads, reverse=True)

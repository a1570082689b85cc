"""A function that is shown a `RoutingRequest`, as a policy's choice."""

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from numbers import Real

from zcube.controllers.policies.choices.views import PolicyFunction, RoutingRequest
from zcube.testbed.errors import InputError
from zcube.testbed.model.load import Load
from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.router import Chosen, Demand, Router
from zcube.testbed.plugins.functions import Function, PythonFunction
from zcube.testbed.plugins.registry import FileFunction
from zcube.testbed.plugins.source_file import SourceFile

MOST_PATHS = 1024

_LEAST_SHARE = 1e-6  # a path with less of the weight is left out


class UserChoice:
    """A copy of this, and one that has been pickled, starts from the function's first state."""

    def __init__(self, name: str, function: Function) -> None:
        self.name = name
        self.function = function
        self._choose = function.load()

    @classmethod
    def of(cls, function: PolicyFunction) -> "UserChoice":
        given = PythonFunction(function)
        return cls(given.name, given)

    @classmethod
    def in_file(cls, reference: str) -> "UserChoice":
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name:
            raise InputError(f"{reference}: name a function like my_policy.py:choose")
        return cls(name, FileFunction(SourceFile.read(file), name))

    def __reduce__(self) -> tuple[type["UserChoice"], tuple[str, Function]]:
        return UserChoice, (self.name, self.function)

    def __call__(self, router: Router, demand: Demand, load: Load) -> Chosen:
        fabric, transfer = router.fabric, demand.transfer
        routes = router.options(transfer.src, transfer.dst, load)
        request = RoutingRequest(
            id=transfer.id,
            src=transfer.src,
            dst=transfer.dst,
            bytes=transfer.size_bytes,
            time_s=demand.time_s,
            queue_pairs=demand.queue_pairs,
            paths=list(routes),
            random=random.Random(demand.key),
            nic_bps=fabric.nic_bps,
        )
        where = f"the policy {self.name}, for g{transfer.src} → g{transfer.dst},"
        with self.function.guard(where):
            answer = self._choose(request)
            # One more than the limit is enough to refuse, even if a generator would go on for ever.
            chosen = list(itertools.islice(answer if isinstance(answer, Iterable) else [answer], MOST_PATHS + 1))
        if not 0 < len(chosen) <= MOST_PATHS or not all(isinstance(p, PathOption) and p in routes for p in chosen):
            raise InputError(
                f"{where} returned {answer!r:.60}; return one of request.paths, a list of 1 to {MOST_PATHS:,}, "
                "or a dict from paths to weights"
            )
        if isinstance(answer, Mapping) and any(weight is not None for weight in answer.values()):  # not dict.fromkeys
            return {routes[path]: weight for path, weight in _weights(answer, where).items()}
        return [routes[path] for path in chosen]


def _weights(answer: Mapping[PathOption, object], where: str) -> dict[PathOption, float]:
    weights = {path: float(weight) if isinstance(weight, Real) else math.nan for path, weight in answer.items()}
    total = sum(weights.values())
    if not 0 < total < math.inf or min(weights.values()) < 0:
        raise InputError(
            f"{where} gave the weights {list(answer.values())!r:.60}; "
            "they must be numbers, zero or more, and not all zero"
        )
    return {path: weight for path, weight in weights.items() if weight >= _LEAST_SHARE * total}

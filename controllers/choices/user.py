"""A user's own function as a policy's choice."""

import importlib.util
import random
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path

import cloudpickle

from controllers.choices.views import PathOption, RoutingRequest
from testbed.errors import InputError, suggest
from testbed.load import Load
from testbed.router import Demand, Router
from testbed.routing import Route

PolicyFunction = Callable[[RoutingRequest], PathOption | Iterable[PathOption]]

MOST_PATHS = 1024


class UserChoice:
    """It keeps the function pickled. A lab is another process, and every run must start from the same state."""

    def __init__(self, name: str, pickled: bytes) -> None:
        self.name = name
        self._pickled = pickled

    @classmethod
    def of(cls, function: PolicyFunction) -> "UserChoice":
        name = getattr(function, "__name__", type(function).__name__)
        try:
            return cls(name, cloudpickle.dumps(function))
        except Exception as error:
            raise InputError(
                f"the policy {name} cannot be copied into a lab ({error}); keep files and locks out of its globals"
            ) from error

    def __reduce__(self) -> tuple[type["UserChoice"], tuple[str, bytes]]:
        return UserChoice, (self.name, self._pickled)

    @cached_property
    def _function(self) -> PolicyFunction:
        function: PolicyFunction = cloudpickle.loads(self._pickled)
        return function

    def __call__(self, router: Router, demand: Demand, load: Load) -> Sequence[Route]:
        fabric, transfer = router.fabric, demand.transfer
        routes = {
            PathOption(
                nodes=tuple(route.nodes(fabric)),
                ports=tuple(map(fabric.port_name, route.ports)),
                loads=tuple(map(load.share, route.ports)),
            ): route
            for route in router.candidates(transfer.src, transfer.dst)
        }
        request = RoutingRequest(
            id=transfer.id,
            src=transfer.src,
            dst=transfer.dst,
            bytes=transfer.size_bytes,
            time_s=demand.time_s,
            queue_pairs=demand.queue_pairs,
            paths=list(routes),
            random=random.Random(demand.key),
        )
        where = f"the policy {self.name}, for g{transfer.src} → g{transfer.dst},"
        with _users_code(where):
            answer = self._function(request)
            # One more than the limit is enough to refuse, even if a generator would go on for ever.
            given = answer if isinstance(answer, Iterable) else [answer]
            chosen = [path for path, _ in zip(given, range(MOST_PATHS + 1), strict=False)]
        if not 0 < len(chosen) <= MOST_PATHS or not all(isinstance(p, PathOption) and p in routes for p in chosen):
            raise InputError(
                f"{where} returned {answer!r:.60}; return one of request.paths, or a list of 1 to {MOST_PATHS:,}"
            )
        return [routes[path] for path in chosen]


def load_function(reference: str) -> PolicyFunction:
    """Run a Python file, and take a function from it: `FILE.py:FUNCTION`."""
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser()
    spec = importlib.util.spec_from_file_location("zcube_user_policy", path)
    if not spec or not spec.loader or not name:
        raise InputError(f"{reference}: name a function like my_policy.py:choose")
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.absolute().parent))  # for the modules beside it, here and in the lab
    try:
        with _users_code(file):
            # Not through the loader, whose cached bytecode would be left behind as root's.
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    finally:
        del sys.modules[spec.name]  # what cannot be imported is pickled whole
    functions = [key for key, value in vars(module).items() if callable(value)]
    if name not in functions:
        raise InputError(f"{file} has no function '{name}'; {suggest(name, functions) if functions else 'write one'}")
    function: PolicyFunction = getattr(module, name)
    return function


@contextmanager
def _users_code(what: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # standard output may be promised to --json
            yield
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        place = f" at line {frames[0].lineno}" if frames else ""
        raise InputError(f"{what} raised {type(error).__name__}{place}: {error}") from error

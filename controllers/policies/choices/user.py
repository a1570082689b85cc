"""A user's own function as a policy's choice."""

import random
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from types import ModuleType

import cloudpickle

from zcube.controllers.policies.choices.views import PathOption, RoutingRequest
from zcube.testbed.errors import InputError, suggest
from zcube.testbed.model.load import Load
from zcube.testbed.model.router import Demand, Router
from zcube.testbed.model.routing import Route

PolicyFunction = Callable[[RoutingRequest], PathOption | Iterable[PathOption]]

MOST_PATHS = 1024

_MODULE = "zcube_user_policy"


class UserChoice:
    """A user's function, kept with a way to load it again.

    The emulator runs in another process, and every run must start from the function's first state.
    """

    def __init__(self, name: str, load: Callable[[], PolicyFunction]) -> None:
        self.name = name
        self._load = load
        self._function = load()

    @classmethod
    def of(cls, function: PolicyFunction) -> "UserChoice":
        name = getattr(function, "__name__", type(function).__name__)
        try:
            return cls(name, partial(cloudpickle.loads, cloudpickle.dumps(function)))
        except Exception as error:
            raise InputError(
                f"the policy {name} cannot be copied to another process ({error}); name it as FILE.py:FUNCTION instead"
            ) from error

    @classmethod
    def in_file(cls, reference: str) -> "UserChoice":
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name:
            raise InputError(f"{reference}: name a function like my_policy.py:choose")
        path = Path(file).expanduser().absolute()
        try:
            return cls(name, partial(_run_file, path, path.read_bytes(), name))
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from error

    def __reduce__(self) -> tuple[type["UserChoice"], tuple[str, Callable[[], PolicyFunction]]]:
        return UserChoice, (self.name, self._load)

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
        with users_code(where):
            answer = self._function(request)
            # One more than the limit is enough to refuse, even if a generator would go on for ever.
            given = answer if isinstance(answer, Iterable) else [answer]
            chosen = [path for path, _ in zip(given, range(MOST_PATHS + 1), strict=False)]
        if not 0 < len(chosen) <= MOST_PATHS or not all(isinstance(p, PathOption) and p in routes for p in chosen):
            raise InputError(
                f"{where} returned {answer!r:.60}; return one of request.paths, or a list of 1 to {MOST_PATHS:,}"
            )
        return [routes[path] for path in chosen]


def _run_file(path: Path, source: bytes, name: str) -> PolicyFunction:
    """Run the file and return its function `name`. Modules that it imports from its folder are run again too."""
    loaded = set(sys.modules)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        with users_code(path.name):
            exec(compile(source, str(path), "exec"), vars(module))
    finally:
        for key in sys.modules.keys() - loaded:
            if Path(getattr(sys.modules[key], "__file__", None) or "").parent == path.parent:
                del sys.modules[key]
    functions = [key for key, value in vars(module).items() if callable(value)]
    if name not in functions:
        advice = suggest(name, functions) if functions else "write one"
        raise InputError(f"{path.name} has no function '{name}'; {advice}")
    function: PolicyFunction = getattr(module, name)
    return function


@contextmanager
def users_code(what: str, *skipped_files: str) -> Iterator[None]:
    """Turn an exception in the block into an input error that names the user's line, never one in `skipped_files`."""
    try:
        with redirect_stdout(sys.stderr):  # standard output may be promised to --json
            yield
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        frames = [frame for frame in frames if not frame.filename.startswith(("<", *skipped_files))]
        in_users_file = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at line {in_users_file[-1].lineno}" if frames else ""
        raise InputError(f"{what} raised {type(error).__name__}{place}: {error}") from error

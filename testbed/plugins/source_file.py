"""A user's Python file, held as bytes so that it can be run on a machine that does not have it."""

import ast
import functools
import linecache
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType, ModuleType

from zcube.testbed.errors import InputError
from zcube.testbed.plugins.users_code import users_code

MODULE = "zcube_users_file"  # the file's `__name__`
MAX_BYTES = 10_000_000

Modules = tuple[tuple[str, bytes], ...]  # each with its path, relative to the file's folder

_search_folder: list[str] = []  # the one that was last added to sys.path


@dataclass(frozen=True)
class SourceFile:
    path: Path
    source: bytes
    helpers: Modules  # the modules beside it that it imports

    @classmethod
    def read(cls, file: str | Path) -> "SourceFile":
        path = Path(file).expanduser().absolute()
        if path.suffix.lower() != ".py":
            raise InputError(f"{file}: expected a Python file, like my_idea.py")
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{file}: it is over the limit of {MAX_BYTES:,} bytes; keep data in a file of its own")
            return cls.of(path, path.read_bytes())
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from error

    @classmethod
    def of(cls, path: Path, source: bytes) -> "SourceFile":
        helpers: dict[Path, bytes] = {}
        unread = [source]
        while unread:
            for module in _modules_beside(unread.pop(), path.parent):
                if module not in helpers and module != path:
                    unread.append(helpers.setdefault(module, module.read_bytes()))
        relative = sorted((module.relative_to(path.parent).as_posix(), text) for module, text in helpers.items())
        return cls(path, source, tuple(relative))

    @property
    def modules(self) -> Modules:
        return ((self.path.name, self.source), *self.helpers)

    def holds(self, function: object) -> bool:
        """Whether running the file again would define the function again."""
        return not isinstance(function, FunctionType) or _top(function.__module__) in (MODULE, *self._helpers_names())

    def run(self) -> ModuleType:
        """Run the file as a new module. Its helpers are run again too."""
        name = str(self.path)
        module = sys.modules[MODULE] = ModuleType(MODULE)
        module.__file__ = name
        linecache.cache[name] = (len(self.source), None, self.source.decode(errors="replace").splitlines(True), name)
        with _imported_anew(self._helpers_names(), self._helpers_folder()), users_code(self.path.name):
            exec(compile(self.source, name, "exec"), vars(module))
        return module

    def _helpers_names(self) -> set[str]:
        return {Path(path).parts[0].removesuffix(".py") for path, _ in self.helpers}

    def _helpers_folder(self) -> Path:
        with suppress(OSError):
            if all((self.path.parent / path).read_bytes() == text for path, text in self.helpers):
                return self.path.parent
        return Path(_temporary_copy(self.helpers).name)


def _modules_beside(source: bytes, folder: Path) -> Iterator[Path]:
    """The files of the modules and packages in `folder` that the source imports."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # running it will report that
        return
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    for name in set(map(_top, names)) - {"zcube", *sys.stdlib_module_names}:
        if (folder / f"{name}.py").is_file():
            yield folder / f"{name}.py"
        yield from (folder / name).rglob("*.py")


@functools.cache
def _temporary_copy(modules: Modules) -> "tempfile.TemporaryDirectory[str]":
    """The cache keeps the folder until the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="zcube-plugin-")
    for path, text in modules:
        Path(folder.name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder.name, path).write_bytes(text)
    return folder


@contextmanager
def _imported_anew(names: set[str], folder: Path) -> Iterator[None]:
    """Import the folder's modules anew in the block, and afterwards give the caller back its own copies of them.

    One that the block did not import stays forgotten, so that an import inside a function also gets a new copy.
    """
    _search_in(folder)
    sys.path.insert(0, str(folder))
    names = {name for name in names if _is_found_in(name, folder)}
    earlier = _forget(names)
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        imported = set(map(_top, _forget(names)))
        sys.modules.update({name: module for name, module in earlier.items() if _top(name) in imported})


def _is_found_in(name: str, folder: Path) -> bool:
    """An installed package comes before a plain folder of its name."""
    spec = PathFinder.find_spec(name)
    return spec is None or spec.origin is None or folder in Path(spec.origin).parents[:2]


def _forget(names: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _top(name) in names} if names else {}


def _top(module: str) -> str:
    return module.partition(".")[0]


def _search_in(folder: Path) -> None:
    """Let imports find the folder's modules, and no longer those beside the file that was run before."""
    if _search_folder and (earlier := _search_folder.pop()) in sys.path:
        sys.path.remove(earlier)
    if str(folder) not in sys.path:
        _search_folder.append(str(folder))
        sys.path.append(str(folder))

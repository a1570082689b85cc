"""The names of topologies, policies, schedulers and workloads: built in, or added by a plug-in.

A plug-in is a file that was given to this command, a function that the user's program has decorated, or a package with
an entry point. A name is looked for in that order. No plug-in can take a built-in name.
"""

import functools
import os
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, NamedTuple, TypeVar

import cloudpickle

from zcube.testbed.errors import InputError, suggest
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import Settings, validate
from zcube.testbed.plugins.functions import AnyFunction, BuiltInFunction, Function, PythonFunction
from zcube.testbed.plugins.source_file import SourceFile
from zcube.testbed.plugins.users_code import users_code

T = TypeVar("T")
S = TypeVar("S", bound=Settings)
File = str | os.PathLike[str]

ENTRY_POINTS = "zcube.plugins"

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")


class Key(NamedTuple):
    kind: str  # "topology", "policy", "scheduler" or "workload"
    name: str


@dataclass
class Plugin(Generic[T]):
    """One decorated function."""

    key: Key
    decorated: AnyFunction
    function: Function
    make: Callable[[AnyFunction, Function], T]
    value: T = field(init=False)  # what the registry holds

    def __post_init__(self) -> None:
        self.value = self.make(self.decorated, self.function)

    def __reduce__(self) -> tuple[Any, ...]:
        return Plugin, (self.key, self.decorated, self.function, self.make)

    @property
    def package(self) -> tuple[str, str] | None:
        """The name and the version of the installed package that it comes from."""
        top = getattr(self.decorated, "__module__", "").partition(".")[0]
        found = (entry.dist for entry in _entry_points() if entry.module.partition(".")[0] == top)
        return next(((package.name, package.version) for package in found if package), None)


Plugins = dict[Key, Plugin[Any]]

_decorated: Plugins = {}  # by the user's program, or by a package
_given: ContextVar[tuple[tuple[SourceFile, ...], Plugins]] = ContextVar("given", default=((), {}))
_running: ContextVar[tuple[SourceFile, Plugins] | None] = ContextVar("running", default=None)


class Registry(MutableMapping[str, T]):
    """One kind of thing, by name. Setting an item adds a built-in one."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.built_in: dict[str, T] = {}

    def register(
        self, name: str, decorated: AnyFunction, make: Callable[[AnyFunction, Function], T], **options: object
    ) -> None:
        """For a decorator. `make` gives the registry's value, and `options` are the decorator's other arguments."""
        if getattr(decorated, "__module__", "").startswith("zcube."):
            self[name] = make(decorated, BuiltInFunction(decorated))
            return
        if name in self.built_in:
            raise InputError(f"'{name}' is a built-in {self.kind}; choose another name")
        key, running = Key(self.kind, name), _running.get()
        if running and running[0].holds(decorated):
            if key in running[1]:
                raise InputError(f"the {self.kind} '{name}' is defined twice; rename one")
            running[1][key] = Plugin(key, decorated, FileFunction(running[0], key), make)
        else:
            arguments = ", ".join([repr(name), *(f"{option}={value!r}" for option, value in options.items())])
            _decorated[key] = Plugin(key, decorated, PythonFunction(decorated, f"zcube.{self.kind}({arguments})"), make)

    def checked_name(self, name: object) -> str:
        """A decorator's first argument, in lower case."""
        if not isinstance(name, str):
            raise InputError(f'give the {self.kind} a name, as in @zcube.{self.kind}("my-{self.kind}")')
        if not _NAME.fullmatch(name.lower()):
            raise InputError(f"the name {name!r:.50} must be a letter and then at most 39 letters, digits, - and _")
        return name.lower()

    def known(self, name: str) -> str:
        """The name in lower case. Raises an InputError if there is no such name."""
        if name.lower() not in self:
            raise InputError(f"unknown {self.kind} '{name}'; {self._advice(name.lower())}")
        return name.lower()

    def validate(self, given: object, settings_of: Callable[[T], type[S]]) -> S:
        """Check a block whose `type` key is one of these names."""
        if not isinstance(given, Mapping):
            raise InputError(f"expected keys and values, not {given!r:.60}")
        key = next((key for key in given if str(key).lower() == "type"), None)
        if key is None:
            raise InputError(f"'type' is missing; choose from {', '.join(self)}")
        name = str(given[key]).lower()
        if name not in self:
            raise InputError(f"unknown type '{given[key]}'; {self._advice(name)}")
        return validate(settings_of(self[name]), {**given, key: name})

    def _advice(self, name: str) -> str:
        """For a name that is unknown."""
        if other := next((key.kind for key in _plugins() if key.name == name), None):
            return f"that is a {other}, not a {self.kind}"
        advice = suggest(name, self)
        if advice.endswith("?"):
            return advice
        if given_files():
            return f'{advice}, or add it to your plug-in with @zcube.{self.kind}("{name}")'
        return f"{advice}, or give --plugin FILE"

    def plugin(self, name: str) -> Plugin[T] | None:
        """None if the name is built in, or unknown."""
        return None if name in self.built_in else _plugins().get(Key(self.kind, name))

    def __getitem__(self, name: str) -> T:
        return plugin.value if (plugin := self.plugin(name)) else self.built_in[name]

    def __setitem__(self, name: str, value: T) -> None:
        self.built_in[name] = value

    def __delitem__(self, name: str) -> None:
        del self.built_in[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *(name for kind, name in _plugins() if kind == self.kind)])

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True)
class FileFunction(Function):
    """A function in a user's file: one that a decorator has registered there, or any function by its name."""

    file: SourceFile
    key: Key | str

    def load(self) -> AnyFunction:
        functions, plugins = run_file(self.file)
        if isinstance(self.key, Key):
            return plugins[self.key].decorated
        if self.key not in functions:
            advice = suggest(self.key, functions) if functions else "write one"
            raise InputError(f"{self.file.path.name} has no function '{self.key}'; {advice}")
        return functions[self.key]

    def source_file(self) -> SourceFile:
        return self.file


def run_file(file: SourceFile) -> tuple[dict[str, AnyFunction], Plugins]:
    """Run a file. Returns its functions by name, and what its decorators have registered."""
    plugins: Plugins = {}
    token = _running.set((file, plugins))
    try:
        module = file.run()
    finally:
        _running.reset(token)
    return {name: value for name, value in vars(module).items() if callable(value)}, plugins


def given_files() -> tuple[SourceFile, ...]:
    return _given.get()[0]


@contextmanager
def using_plugins(files: File | Iterable[File]) -> Iterator[None]:
    """Run the files, and know their names during the block."""
    listed = [files] if isinstance(files, str | os.PathLike) else files
    with _using([SourceFile.read(os.fspath(file)) for file in listed], {}):
        yield


def with_plugins(function: Callable[..., T]) -> Callable[..., T]:
    """A function that can be sent to another process, and knows the same names there as are known here."""
    copies = []
    for plugin in _decorated.values():
        with suppress(Exception):  # one that cannot be copied was refused already, if it is in use
            copies.append(cloudpickle.dumps(plugin))
    return functools.partial(_call_using, given_files(), copies, function)


def _call_using(files: Iterable[SourceFile], copies: list[bytes], function: Callable[..., T], *arguments: object) -> T:
    plugins: Plugins = {}
    for copy in copies:
        with suppress(ImportError, AttributeError):  # this machine lacks its module, so its name is unknown here
            plugin = pickle.loads(copy)
            plugins[plugin.key] = plugin
    with _using(files, plugins):
        return function(*arguments)


@contextmanager
def _using(files: Iterable[SourceFile], others: Plugins) -> Iterator[None]:
    earlier_files, earlier = _given.get()
    added, sources = [file for file in dict.fromkeys(files) if file not in earlier_files], dict[Key, SourceFile]()
    plugins = earlier | others
    for file in added:
        for key, plugin in run_file(file)[1].items():
            if sources.setdefault(key, file).modules != file.modules:
                raise InputError(
                    f"{sources[key].path} and {file.path} both define the {key.kind} '{key.name}'; give one"
                )
            plugins[key] = plugin
    token = _given.set(((*earlier_files, *added), plugins))
    try:
        yield
    finally:
        _given.reset(token)


def _plugins() -> Plugins:
    _load_packages()
    return _decorated | _given.get()[1]


@functools.cache
def _entry_points() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=ENTRY_POINTS))


@functools.cache
def _load_packages() -> None:
    """A broken package must not stop the commands that do not need it."""
    for entry in _entry_points():
        try:
            with users_code(f"The installed plug-in {entry.name}"):
                entry.load()
        except InputError as error:
            remark(f"{error}. It is left out.")

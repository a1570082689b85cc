"""Runs a function as process 1 of new network, mount and PID namespaces.

This is the whole of the clean-up. When process 1 ends, for whatever reason, the kernel kills the rest
and frees their interfaces, mounts and files; and process 1 is killed if its caller dies. The new network
namespace has no route out, so no packet of an emulator can reach a real network. Without root, all of
this happens inside a new user namespace.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from zcube.testbed.errors import MachineError

P = ParamSpec("P")
T = TypeVar("T")

GRACE_S = 2.0
UNPACKED = Path(sys.prefix, "system")  # where scripts/setup unpacks system packages, if it has no root to install them


class Caller:
    """The function's connection to the process outside the sandbox."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def report(self, progress: object) -> None:
        self._connection.send(("progress", progress))

    def share(self, handle: socket.socket) -> None:
        """Report a socket. It stays in the sandbox's network, and the process outside gets a copy."""
        self._connection.send(("socket", None))
        send_handle(self._connection, handle.fileno(), 0)

    def request(self) -> Any:
        """Wait for what the caller of `Sandbox.open` asks next."""
        return self._connection.recv()

    def answer(self, result: object) -> None:
        self._connection.send(("error" if isinstance(result, Exception) else "result", result))

    def wants_to_stop(self) -> bool:
        return self._connection.poll()


class Sandbox:
    """`interactive` lets the function use the terminal. `on_progress` is called with whatever the function reports.

    The file descriptors in `inherited` are open inside too, under the same numbers.
    """

    def __init__(
        self,
        on_progress: Callable[[Any], None] = lambda _: None,
        interactive: bool = False,
        inherited: Sequence[int] = (),
    ) -> None:
        self._inherited = inherited
        self._on_progress = on_progress
        self._interactive = interactive

    def run(self, function: Callable[Concatenate[Caller, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """The function must be importable by name; its arguments and its result are pickled."""
        with self.open() as ask:
            result: T = ask((function, args, kwargs))
            return result

    @contextmanager
    def open(self) -> Iterator[Callable[[object], Any]]:
        """Start a sandbox that takes many requests. The first is a function and its arguments; it answers the rest."""
        ours, theirs = socket.socketpair()
        with theirs:
            launcher = subprocess.Popen(
                python_module("zcube.testbed.emulation.launcher", str(theirs.fileno())),
                pass_fds=[theirs.fileno(), *self._inherited],
                env=child_environment(),
                stdin=None if self._interactive else subprocess.DEVNULL,
                stdout=None if self._interactive else subprocess.DEVNULL,
                start_new_session=not self._interactive,
            )
        with Connection(ours.detach()) as connection:
            try:
                with _death_explained():
                    self._result(connection)  # the greeting, or why there are no namespaces
                yield partial(self._converse, connection)
            finally:
                launcher.terminate()
                launcher.wait()

    def _converse(self, connection: Connection, call: object) -> Any:
        try:
            with _death_explained():
                connection.send(call)
                return self._result(connection)
        except KeyboardInterrupt:
            with suppress(Exception):
                connection.send("stop")
                self._result(connection, time.monotonic() + GRACE_S)  # it may still report what it has measured
            raise

    def _result(self, connection: Connection, deadline: float | None = None) -> Any:
        while connection.poll(None if deadline is None else max(0, deadline - time.monotonic())):
            kind, value = connection.recv()
            if kind == "result":
                return value
            if kind == "error":
                raise value
            self._on_progress(socket.socket(fileno=recv_handle(connection)) if kind == "socket" else value)
        raise TimeoutError


@contextmanager
def _death_explained() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError) as error:
        raise MachineError("the emulator's main process died; was the machine out of memory?") from error


def python_module(module: str, *args: str) -> list[str]:
    """The command that runs one of our modules. `-P` keeps the working directory out of root's imports."""
    return [sys.executable, "-P", "-m", module, *args]


def search_path() -> str:
    """The caller's PATH, then Python's environment, then the directories where Debian keeps `tc` and Open vSwitch."""
    unpacked = (UNPACKED / folder for folder in ("usr/bin", "usr/sbin", "bin", "sbin", "usr/lib/openvswitch-switch"))
    own = [*(Path(sys.prefix, folder) for folder in ("bin", "sbin")), *unpacked]
    folders = [str(folder) for folder in own if folder.is_dir()]
    return os.pathsep.join([os.environ.get("PATH", os.defpath), *folders, "/usr/local/sbin", "/usr/sbin", "/sbin"])


def unpacked_libraries() -> list[Path]:
    return [*UNPACKED.glob("lib/*-linux-*"), *UNPACKED.glob("usr/lib/*-linux-*")]


def program_environment() -> dict[str, str]:
    """The caller's environment, with the places of system programs added."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OVS_")}
    if libraries := unpacked_libraries():
        folders = [*map(str, libraries), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    return environment | {"PATH": search_path()}


def child_environment() -> dict[str, str]:
    """The environment for our own Python modules."""
    return program_environment() | {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
        "OPENBLAS_NUM_THREADS": "1",  # a process that forks should have no threads
    }

"""Network namespaces, and working inside one without starting a process there. A namespace is named by its file."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from zcube.testbed.emulation import syscalls
from zcube.testbed.errors import MachineError

SANDBOX = "/run/sandbox.net"  # /proc/1/ns/net would follow the main thread into a host's namespace

_CURRENT = "/proc/thread-self/ns/net"
_FOLDER = Path("/run/netns")  # where `ip netns` looks; it is private to the sandbox


def name_sandbox() -> None:
    Path(SANDBOX).touch()
    syscalls.bind_mount(_CURRENT, SANDBOX)


def create(name: str) -> str:
    """Make a namespace that lasts as long as the sandbox. It needs no process, terminal or file descriptor."""
    _FOLDER.mkdir(exist_ok=True)
    (file := _FOLDER / name).touch()
    with _coming_back():
        try:
            syscalls.unshare(syscalls.CLONE_NEWNET)
        except OSError as error:
            raise MachineError(
                f"cannot make a network namespace for {name} ({error.strerror}); "
                "use fewer GPUs, or raise user.max_net_namespaces"
            ) from error
        syscalls.bind_mount(_CURRENT, str(file))
    return str(file)


@contextmanager
def inside(namespace: str) -> Iterator[None]:
    """Sockets made and programs started in the block belong to that namespace."""
    with _coming_back():
        there = os.open(namespace, os.O_RDONLY)
        try:
            syscalls.set_network_namespace(there)
        finally:
            os.close(there)
        yield


def set_sysctls(values: Mapping[str, object]) -> None:
    """Set keys under /proc/sys/net, which hold for the current namespace alone. Absent ones are skipped."""
    for key, value in values.items():
        with suppress(FileNotFoundError), open(f"/proc/sys/net/{key}", "r+b", buffering=0) as file:
            file.write(str(value).encode())


@contextmanager
def _coming_back() -> Iterator[None]:
    home = os.open(_CURRENT, os.O_RDONLY)
    try:
        yield
    finally:
        syscalls.set_network_namespace(home)
        os.close(home)

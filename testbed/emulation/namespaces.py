"""Working inside a node's network namespace without starting a process there."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from zcube.testbed.emulation import syscalls


@contextmanager
def inside(pid: int) -> Iterator[None]:
    """Sockets made and programs started in the block belong to that process's network namespace."""
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        there = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        try:
            syscalls.set_network_namespace(there)
        finally:
            os.close(there)
        yield
    finally:
        syscalls.set_network_namespace(home)
        os.close(home)


def set_sysctls(values: Mapping[str, object]) -> None:
    """Set keys under /proc/sys/net, which hold for the current namespace alone. Absent ones are skipped."""
    for key, value in values.items():
        file = Path("/proc/sys/net", key)
        if file.exists():
            file.write_text(str(value))

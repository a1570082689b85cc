"""Finds the processes of one run, to signal them or to see that none is left."""

import time
from contextlib import suppress
from pathlib import Path


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true within a minute"
        time.sleep(0.02)
    return value


def processes(mark):
    """Return one run's processes, as command lines by process id. They inherit its mark in their environment."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (entry / "environ").read_bytes():
                found[int(entry.name)] = (entry / "cmdline").read_text().replace("\0", " ")
    return found


def find(mark, name):
    return next((pid for pid, command in processes(mark).items() if name in command), None)

"""Runs one point of a sweep, possibly on another machine, which need not have any of the user's files."""

import errno
import os
import pickle
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from zcube.engines.registry import find_engine
from zcube.progress import Progress
from zcube.runner.archive import Archive
from zcube.runner.experiment import measure
from zcube.scenarios.jobs import Jobs
from zcube.scenarios.schema import Scenario
from zcube.testbed.emulation import machine
from zcube.testbed.errors import ZCubeError
from zcube.testbed.io.remarks import collected_remarks, remark
from zcube.testbed.io.settings import validate
from zcube.testbed.io.yamlfile import parse_yaml

_LOCK_POLL_S = 0.2

Files = dict[str, bytes]  # the contents of a results folder's files, by relative path


def pack(archive: Archive, jobs: Jobs, remarks: list[str], with_tables: bool) -> bytes:
    """Serialise a point for a worker. Its jobs hold what was read from users' files, so workers do not need them."""
    return pickle.dumps((replace(archive, copies={}), jobs, remarks, with_tables))


def run_packed(packed: bytes) -> Files | str:
    """Run a packed point. Returns its results' files, or the error message if it failed."""
    try:
        archive, jobs, remarks, with_tables = pickle.loads(packed)
        scenario = validate(Scenario, parse_yaml(archive.scenario_yaml))
        with (
            _emulation_lock() if find_engine(scenario.engine).abilities.real_packets else nullcontext(),
            tempfile.TemporaryDirectory() as folder,
            collected_remarks(pass_on=False),
        ):
            for remark_text in remarks:
                remark(remark_text)
            measure(scenario, jobs, Path(folder), Progress(), archive, with_tables)
            files = (path for path in Path(folder).rglob("*") if path.is_file())
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    except ZCubeError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename or tempfile.gettempdir()}: {error.strerror or error}"


@contextmanager
def _emulation_lock() -> Iterator[None]:
    """Wait for this user's other sweeps on this machine, since two emulations at once would slow each other.

    The lock is the name of an abstract socket. It needs no folder, and the kernel frees it if its holder is killed.
    """
    machine.check_privileges()
    with socket.socket(socket.AF_UNIX) as lock:
        while True:
            try:
                lock.bind(f"\0zcube-testbed-sweep-{os.geteuid()}")
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                time.sleep(_LOCK_POLL_S)
        yield

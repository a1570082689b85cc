"""Runs one point of a sweep, possibly on another machine, which need not have any of the user's files."""

import os
import pickle
import tempfile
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

_LOCK = "/run/zcube-testbed.lock"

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
    """Hold a machine-wide lock, since two emulations at once would slow each other.

    The kernel frees the lock if its holder is killed.
    """
    machine.check_privileges()
    import fcntl  # only Linux gets this far

    descriptor = os.open(_LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

"""Grades one submission, or a folder of them. It guards against accidents, not against a deliberate attack."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from zcube.progress import Progress
from zcube.teaching.checks import Lab
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.sandbox import child_environment, python_module
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.io.output import make_directory, write_csv

_COPIED_SUFFIXES = (".py", ".csv", ".yaml")
# Such a file gets a row of grades, although it is not in a student's folder.
_LOOSE_SUFFIXES = (".zip", ".gz", ".tgz", ".7z", ".rar", ".py", ".yaml")
_MAX_FILE_BYTES = 10**7
# This command runs a submission with no network, and ends every process that it started when it ends.
_ISOLATE = ("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
_COLUMNS = ("submission", "lab", "passed", "score", "out_of")


def grade_folder(lab: Lab, folder: Path, out: Path | None, timeout_s: float, progress: Progress) -> dict[str, Any]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if lab.needs_root:
        _check_machine(lab)
    entries = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith((".", "__"))]
    # Decide whether this is one submission or a class. A class's folder may have a stray copy of a starter file, and a
    # student's folder may have a subfolder with one old copy of their work.
    allowed_copies = 1 if _holds_work(lab, folder) else 0
    if sum(bool(_find_work(lab, entry)) for entry in entries) <= allowed_copies:
        result = _grade(lab, folder.absolute().name, folder, timeout_s)
        return result | ({"csv": _write_grades(lab, [result], out)} if out else {})
    out = out or folder / "grades.csv"
    _write_grades(lab, [], out, check_only=True)
    graded = []
    for entry in entries:
        if entry.is_dir() or entry.suffix.lower() in _LOOSE_SUFFIXES:
            graded.append(result := _grade(lab, entry.name, _find_work(lab, entry) or entry, timeout_s))
            progress.note(f"{entry.name!a}: {result['score']} of {result['out_of']}")
    return {
        "lab": lab.name,
        "passed": all(submission["passed"] for submission in graded),
        "submissions": graded,
        "csv": _write_grades(lab, graded, out),
    }


def _check_machine(lab: Lab) -> None:
    """Raises if this machine cannot check the lab, so that students do not fail because of the machine."""
    try:
        machine.check_privileges()
    except MachineError as error:
        raise MachineError(f"the lab {lab.name} is checked with real packets: {error}") from error
    machine.check_programs(machine.HOST_PROGRAMS | machine.OVS_PROGRAMS)


@cache
def _isolation() -> list[str]:
    """What to put before a command to isolate it. It is empty if this machine cannot do that."""
    if sys.platform != "linux" or not shutil.which(_ISOLATE[0]):
        return []
    command = [*_ISOLATE, *(["--map-root-user"] if os.geteuid() else [])]
    return [] if subprocess.run([*command, "true"], capture_output=True).returncode else command


def _holds_work(lab: Lab, folder: Path) -> bool:
    return folder.is_dir() and any(entry.name.lower() in lab.files for entry in folder.iterdir())


def _find_work(lab: Lab, folder: Path) -> Path | None:
    """Returns the folder that holds a student's files. In an unpacked archive it is often one or two levels down."""
    with suppress(OSError):
        nested = [folder, *sorted(folder.glob("[!._]*/")), *sorted(folder.glob("[!._]*/[!._]*/"))]
        return next((candidate for candidate in nested if _holds_work(lab, candidate)), None)
    return None


def _grade(lab: Lab, name: str, folder: Path, timeout_s: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (work := Path(scratch, "work")).mkdir()
        (results := Path(scratch, "results")).touch()
        try:
            _copy(lab, folder, work)
            unfinished = _examine(lab, work, results, timeout_s)
        except OSError as error:
            unfinished = (
                f"it cannot be read: {error.strerror}" if folder.is_dir() else "it is a file; unpack it into a folder"
            )
        hints: list[str | None] = []
        with suppress(ValueError, OSError):
            hints.extend(map(json.loads, results.read_text().splitlines()))
    hints += [unfinished] + ["not reached"] * len(lab.checks)
    checks = [
        {"name": check, "passed": hint is None, "hint": hint} for check, hint in zip(lab.checks, hints, strict=False)
    ]
    score = sum(hint is None for hint in hints[: len(checks)])
    return {
        "submission": name,
        "lab": lab.name,
        "passed": score == len(checks),
        "score": score,
        "out_of": len(checks),
        "checks": checks,
    }


def _copy(lab: Lab, folder: Path, work: Path) -> None:
    for file in folder.iterdir():
        if file.suffix.lower() in _COPIED_SUFFIXES and file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES:
            shutil.copyfile(file, work / (file.name.lower() if file.name.lower() in lab.files else file.name))


def _examine(lab: Lab, work: Path, results: Path, timeout_s: float) -> str:
    """Runs the checks in a child process. Returns the hint for a check that did not finish."""
    examiner = python_module("zcube.teaching.examiner", lab.name, str(results))
    command = [*_isolation(), *examiner]
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, cwd=work, env=child_environment(), start_new_session=True
    )
    try:
        return f"the submission ended the check, with status {child.wait(timeout_s)}"
    except subprocess.TimeoutExpired:
        return f"stopped after {timeout_s:g} s: does it loop for ever?"
    finally:
        with suppress(OSError, AttributeError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()


def _write_grades(lab: Lab, graded: list[dict[str, Any]], out: Path, check_only: bool = False) -> str:
    """Writes the grades as CSV. An existing file is replaced only if it has exactly this lab's columns."""
    header = [*_COLUMNS, *lab.checks, "hints"]
    rows = (
        (
            *(int(submission[key]) if key == "passed" else submission[key] for key in _COLUMNS),
            *(int(check["passed"]) for check in submission["checks"]),
            " | ".join(f"{check['name']}: {check['hint']}" for check in submission["checks"] if check["hint"]),
        )
        for submission in graded
    )
    try:
        if out.exists() and out.read_text(errors="replace").partition("\n")[0] != ",".join(header):
            raise InputError(f"{out} exists, and does not have the columns of this lab's grades; give another --out")
        make_directory(out.parent)
        if not check_only:
            write_csv(out, header, rows)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; give another --out") from error
    return str(out)

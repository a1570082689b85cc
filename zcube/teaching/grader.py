"""Grades one submission, or a folder of them. This guards against accidents, not against a student who attacks it."""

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

_COPIED = (".py", ".csv", ".yaml")
_LOOSE_WORK = (".zip", ".gz", ".tgz", ".7z", ".rar", ".py", ".yaml")  # files that get a row, though not in a folder
_MOST_BYTES = 10**7
# No network, and whatever the submission starts ends with it.
_APART = ("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
_COLUMNS = ("submission", "lab", "passed", "score", "out_of")


def grade_folder(lab: Lab, folder: Path, out: Path | None, timeout_s: float, progress: Progress) -> dict[str, Any]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if lab.needs_root:
        _check_machine(lab)
    entries = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith((".", "__"))]
    # A class's folder may have a stray copy of a starter file, and a student's may have one old copy of their work.
    if sum(bool(_find_work(lab, entry)) for entry in entries) <= _holds_work(lab, folder):
        result = _grade(lab, folder.absolute().name, folder, timeout_s)
        return result | ({"csv": _write(lab, [result], out)} if out else {})
    out = out or folder / "grades.csv"
    _write(lab, [], out, trial=True)
    graded = []
    for entry in entries:
        if entry.is_dir() or entry.suffix.lower() in _LOOSE_WORK:
            graded.append(result := _grade(lab, entry.name, _find_work(lab, entry) or entry, timeout_s))
            progress.note(f"{entry.name!a}: {result['score']} of {result['out_of']}")
    return {
        "lab": lab.name,
        "passed": all(own["passed"] for own in graded),
        "submissions": graded,
        "csv": _write(lab, graded, out),
    }


def _check_machine(lab: Lab) -> None:
    """Or every student would fail for the machine's fault."""
    machine.check_privileges(otherwise=f", since the lab {lab.name} is checked with real packets")
    machine.check_programs(machine.HOST_PROGRAMS | machine.OVS_PROGRAMS)
    if not _can_set_apart():
        raise MachineError("cannot make private namespaces; use the VM, or a privileged container")


@cache
def _can_set_apart() -> bool:
    return (
        sys.platform == "linux"
        and bool(shutil.which(_APART[0]))
        and not subprocess.run([*_APART, "true"], capture_output=True).returncode
    )


def _holds_work(lab: Lab, folder: Path) -> bool:
    return folder.is_dir() and any(entry.name.lower() in lab.files for entry in folder.iterdir())


def _find_work(lab: Lab, folder: Path) -> Path | None:
    """An unpacked archive often has a folder or two round the files."""
    with suppress(OSError):
        nested = [folder, *sorted(folder.glob("[!._]*/")), *sorted(folder.glob("[!._]*/[!._]*/"))]
        return next((own for own in nested if _holds_work(lab, own)), None)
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
        if file.suffix.lower() in _COPIED and file.is_file() and file.stat().st_size <= _MOST_BYTES:
            shutil.copyfile(file, work / (file.name.lower() if file.name.lower() in lab.files else file.name))


def _examine(lab: Lab, work: Path, results: Path, timeout_s: float) -> str:
    """Returns the hint for a check that has no result."""
    command = [*_APART * _can_set_apart(), *python_module("zcube.teaching.examiner", lab.name, str(results))]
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


def _write(lab: Lab, graded: list[dict[str, Any]], out: Path, trial: bool = False) -> str:
    """Only earlier grades, in these very columns, are replaced."""
    header = [*_COLUMNS, *lab.checks, "hints"]
    rows = (
        (
            *(int(own[key]) if key == "passed" else own[key] for key in _COLUMNS),
            *(int(check["passed"]) for check in own["checks"]),
            " | ".join(f"{check['name']}: {check['hint']}" for check in own["checks"] if check["hint"]),
        )
        for own in graded
    )
    try:
        if out.exists() and out.read_text(errors="replace").partition("\n")[0] != ",".join(header):
            raise InputError(f"{out} exists, and is not this lab's grades as they were written; give another --out")
        make_directory(out.parent)
        if not trial:
            write_csv(out, header, rows)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; give another --out") from error
    return str(out)

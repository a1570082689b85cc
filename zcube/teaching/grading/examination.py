"""Runs one submission's checks in a child process. This guards against accidents, not against a deliberate attack."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from zcube.teaching.grading.work import Work
from zcube.teaching.lab import CHECKS, Lab
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.sandbox import child_environment, python_module
from zcube.testbed.errors import InputError, MachineError

MAX_HINT_CHARACTERS = 600

# This command runs a submission with no network, and ends every process that it started when it ends.
_ISOLATE = ("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
_TIME_TO_START_S = 120  # the time limit begins when pytest has loaded the checks


class Check(TypedDict):
    name: str
    passed: bool
    hint: str | None
    score: float
    out_of: float


class Examined(TypedDict):
    checks: list[Check]
    notes: list[str]


def check_machine(lab: Lab) -> None:
    """Raises if this machine cannot check the lab, so that students do not fail because of the machine."""
    if lab.settings.real_packets:
        try:
            machine.check_privileges()
        except MachineError as error:
            raise MachineError(f"the lab {lab.name} is checked with real packets: {error}") from error
        machine.check_programs(machine.HOST_PROGRAMS | machine.OVS_PROGRAMS)


def examine(lab: Lab, seed: str | None, work: Work, timeout_s: float, stop: threading.Event) -> Examined:
    """Setting `stop` ends the child at once."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        (folder := Path(name)).joinpath("work").mkdir()
        for file, content in work.files.items():
            (folder / "work" / file).write_bytes(content)
        (folder / "task.json").write_text(json.dumps({"lab": str(lab.folder), "seed": seed, "missing": work.missing}))
        (folder / "events").touch()
        unfinished = _run_examiner(folder, timeout_s, stop)
        events: list[dict[str, Any]] = []
        with suppress(ValueError, OSError):
            events.extend(map(json.loads, (folder / "events").read_text().splitlines()))
    for event in events:
        if "broken_lab" in event:
            raise InputError(event["broken_lab"])
        if "cannot_check" in event:
            raise MachineError(event["cannot_check"])
    if not events:
        raise MachineError(f"pytest could not start the checks of {lab.name}; run `zcube doctor`")
    if not (planned := events[0].get("checks")):
        raise InputError(f"{lab.folder / CHECKS} has no checks; a check is a function whose name begins with test_")
    checks = []
    for name, points, count in planned:
        cases = [(event["share"], event["hint"]) for event in events if event.get("case") == name]
        if len(cases) < count:
            cases.append((0, unfinished))
            unfinished = "This check was not reached, because an earlier one did not end."
        hints = [hint for _, hint in cases if hint is not None]
        score = round(points * sum(share for share, _ in cases) / count, 2)
        hint = one_line(hints[0]) if hints else None
        checks.append(Check(name=name, passed=not hints, hint=hint, score=tidy(score), out_of=points))
    return {"checks": checks, "notes": [one_line(event["note"]) for event in events if "note" in event]}


def one_line(text: str) -> str:
    """Without the characters that could steer a terminal. Joiners stay, since some scripts need them."""
    shown = (
        character for character in " ".join(text.split()) if character.isprintable() or character in "\u200c\u200d"
    )
    return "".join(shown)[:MAX_HINT_CHARACTERS]


def tidy(points: float) -> float:
    """To two decimals, and as an integer if it is whole."""
    return int(points) if round(points, 2) == int(points) else round(points, 2)


def _run_examiner(folder: Path, timeout_s: float, stop: threading.Event) -> str:
    """Returns the hint for a check that did not finish."""
    command = [*_isolation(), *python_module("zcube.teaching.checking.examiner", str(folder))]
    environment = child_environment() | {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8:replace", "MPLBACKEND": "agg"}
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, cwd=folder / "work", env=environment, start_new_session=True
    )
    try:
        deadline, has_started = time.monotonic() + _TIME_TO_START_S, False
        while child.poll() is None:
            if not has_started and (folder / "events").stat().st_size:
                deadline, has_started = time.monotonic() + timeout_s, True
            if stop.wait(0.02) or time.monotonic() > deadline:
                return f"Your work was stopped after {timeout_s:g} s. Does it loop for ever?"
        return f"Your work ended the check, with exit status {child.returncode}. Remove whatever ends the program."
    finally:
        with suppress(OSError, AttributeError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()


@cache
def _isolation() -> list[str]:
    """What to put before a command to isolate it. It is empty if this machine cannot do that."""
    if sys.platform != "linux" or not shutil.which(_ISOLATE[0]):
        return []
    command = [*_ISOLATE, *(["--map-root-user"] if os.geteuid() else [])]
    return [] if subprocess.run([*command, "true"], capture_output=True).returncode else command

"""How long a class takes to grade, and what a copy of another student's answers earns."""

import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.common import Rows
from zcube.progress import Progress
from zcube.teaching import folders
from zcube.teaching.catalogue import NAMES, built_in
from zcube.teaching.lab import Lab
from zcube.teaching.students import student_from_secret

_SECRET = "the secret of a benchmark"
_STUDENTS = [student_from_secret(f"s{number}", _SECRET) for number in range(100)]


def grading() -> Rows:
    yield "Lab", "Time", "Keys that pass", "Starters that earn points", "Copies that pass", "Mean points of a copy"
    for lab in map(built_in, NAMES):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            folders.write_keys(lab, folder / "keys", _STUDENTS[:50], Progress())
            keys = [folder / "keys" / student.id for student in _STUDENTS[:50]]
            starters = [folder / student.id for student in _STUDENTS[50:75]]
            for student, starter in zip(_STUDENTS[50:], starters, strict=False):
                folders.start(lab, starter, student)
            time_s, grades = _graded(lab, [*keys, *starters, *keys[:25]], folder)
        own, untouched, copies = grades[:50], grades[50:75], grades[75:]
        yield (
            lab.name,
            f"{time_s:.0f} s",
            f"{sum(grade['passed'] for grade in own)} of 50",
            f"{sum(grade['score'] > 0 for grade in untouched)} of 25",
            f"{sum(grade['passed'] for grade in copies)} of 25",
            f"{fmean(grade['score'] for grade in copies):.0f} of 100",
        )


def _graded(lab: Lab, handed_in: Sequence[Path], folder: Path) -> tuple[float, list[dict[str, Any]]]:
    """Grades a zip in which each student hands in the files of one folder. The grades are in the students' order."""
    with zipfile.ZipFile(folder / "class.zip", "w") as archive:
        for number, work in enumerate(handed_in):
            for file in lab.hand_in:
                archive.write(work / file, f"student{number:03}_{number}_1_{file}")
    (folder / "secret.txt").write_text(_SECRET)
    rows = (f"Student {number},{number},{student.id},A\n" for number, student in enumerate(_STUDENTS))
    (folder / "roster.csv").write_text("Student,ID,SIS Login ID,Section\n" + "".join(rows))
    command = ["lab", "check", lab.name, "class.zip", "--secret", "secret.txt", "--roster", "roster.csv", "--json"]
    began_s = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "zcube", *command], cwd=folder, capture_output=True, text=True)
    if done.returncode != 1:  # some submissions are wrong on purpose
        raise RuntimeError(done.stderr)
    return time.perf_counter() - began_s, json.loads(done.stdout)["submissions"]

"""lab.json, which records for whom a lab was started."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from zcube.teaching.students import Student, student_with_code
from zcube.testbed.io.output import write_text
from zcube.version import version

RECORD = "lab.json"
_FORMAT = 1


class Record(NamedTuple):
    lab: str
    student: Student | None
    version: str
    starters: frozenset[str]  # the fingerprint of each file to hand in, as it was given out


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def write_record(folder: Path, lab: str, student: Student | None, hand_in: tuple[str, ...]) -> None:
    record = {
        "format": _FORMAT,
        "lab": lab,
        "student": student and student.id,
        "code": student and student.code,
        "version": version(),
        "starters": [fingerprint((folder / name).read_bytes()) for name in hand_in if (folder / name).exists()],
    }
    write_text(folder / RECORD, json.dumps(record, indent=2, ensure_ascii=False) + "\n")


def parse_record(content: bytes) -> Record | None:
    """None if the file is damaged. The files to hand in then still name the student."""
    try:
        stored = json.loads(content)
        student = student_with_code(stored["student"], stored["code"]) if stored["student"] else None
        return Record(str(stored["lab"]), student, str(stored["version"]), frozenset(stored["starters"]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None

"""What records for whom a lab was started: lab.json, and a stamp in the first line of each file to hand in."""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from zcube.teaching.students import Student, student_with_code
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import write_text
from zcube.version import version

RECORD = "lab.json"
_FORMAT = 1
_STAMP = re.compile(r"^\W*Student: (.+) \(code ([A-Z2-7-]+)\)", re.MULTILINE)


class Record(NamedTuple):
    lab: str
    student: Student | None
    version: str
    starters: frozenset[str]  # the fingerprint of each file to hand in, as it was given out


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def stamped(text: str, student: Student, is_starter: bool = False) -> str:
    """A starter's stamp ends with the fingerprint of its text, which later shows whether the file was ever edited."""
    ending = f" [{fingerprint(text.encode())}]" if is_starter else ""
    return f"# Student: {student.id} (code {student.code}). Keep this line.{ending}\n{text}"


def stamped_student(text: str) -> Student | None:
    """The student whom a file's stamp names. A damaged stamp names nobody."""
    found = _STAMP.search(text)
    try:
        return student_with_code(found[1], found[2]) if found else None
    except InputError:
        return None


def is_stamped_starter(text: str) -> bool:
    stamp, _, rest = text.replace("\r\n", "\n").partition("\n")
    return stamp.endswith(f"[{fingerprint(rest.encode())}]")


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

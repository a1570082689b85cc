"""Reads the list of a class: Canvas's gradebook, Moodle's grading worksheet, or any table with a column of IDs."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from zcube.teaching.grading.uploads import Lms, Upload
from zcube.teaching.students import checked_id, id_key
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.csvfile import Row, Table, find_heading, normal
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.textfile import open_lines
from zcube.testbed.io.wording import counted, some

MAX_STUDENTS = 20_000

# A student's ID is in the first of these columns that the table has.
_ID_HEADINGS = (
    *("SIS Login ID", "SIS User ID", "Student ID", "SID", "Username", "Login"),
    *("Email address", "Email", "ID number", "ID", "Identifier", "Student"),
)
_NAME_HEADINGS = ("Full name", "Name", "Student")


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    lms_id: str | None
    ids: frozenset[str]  # the keys of all the IDs in this student's row
    row: Row

    @property
    def is_late(self) -> bool:
        """Moodle says so in its worksheet, and not in the names of files."""
        return bool(re.search(r"\blate\b", self.row.cells.get("Status", "")))


@dataclass(frozen=True)
class Roster:
    lms: Lms | None
    headings: list[str]
    members: list[Member]
    points_possible: Row | None  # Canvas's row of that name

    def member_for(self, upload: Upload, lms: Lms | None) -> Member | None:
        """By the number that Canvas or Moodle gave the upload, or else by its name if only one student has that."""
        if lms and lms == self.lms:
            return next((member for member in self.members if member.lms_id == upload.lms_id), None)
        name = re.sub(r"(?i)\.(zip|tgz|tar(\.\w+)?|py|yaml)$", "", upload.name)
        named = [member for member in self.members if id_key(name) in member.ids]
        named = named or [member for member in self.members if normal(name) in _spellings(member.name)]
        return named[0] if len(named) == 1 else None

    def member_with_id(self, student_id: str) -> Member | None:
        return next((member for member in self.members if id_key(student_id) in member.ids), None)


def read_roster(file: Path, id_column: str | None) -> Roster:
    wanted = (id_column,) if id_column else _ID_HEADINGS
    with open_lines(file) as lines:
        table = Table(lines, {"id": (id_column,) if id_column else ("ID", *_ID_HEADINGS)})
        # A heading that stands twice cannot be told from its twin, and is not one that is needed here.
        keys = list(map(normal, table.headings))
        headings = [heading for heading in table.headings if normal(heading) and keys.count(normal(heading)) == 1]
        if not (id_heading := find_heading(headings, wanted)):
            raise InputError("two columns could be the students' IDs; rename or remove one")
        rows = list(itertools.islice(table.rows({name: (name,) for name in headings}, headings), MAX_STUDENTS + 1))
        if len(rows) > MAX_STUDENTS:
            raise InputError(f"it has more than the limit of {MAX_STUDENTS:,} students")
        lms: Lms | None = "moodle" if {"Identifier", "Grade"} <= set(headings) else None
        lms = "canvas" if {"ID", "Section"} <= set(headings) and headings[0] in ("Student", "LastName") else lms
        points = next((row for row in rows if lms == "canvas" and "Points Possible" in row.cells[headings[0]]), None)
        students = [row for row in rows if lms != "canvas" or row.cells["ID"]]  # Canvas has rows about assignments
        members = [_member(row, lms, id_heading) for row in students if row.cells[id_heading] or lms]
        if lines_without := [str(row.line) for row in students if not row.cells[id_heading] and not lms]:
            remark(f"Left out {counted(len(lines_without), 'row')} with no {id_heading}: line {some(lines_without)}.")
        return Roster(lms, headings, _distinct(members), points)


def _member(row: Row, lms: Lms | None, id_heading: str) -> Member:
    cells = row.cells
    lms_id = re.sub(r"\D", "", cells["ID" if lms == "canvas" else "Identifier"]) if lms else None
    name_heading = find_heading(cells, _NAME_HEADINGS)
    name = cells[name_heading] if name_heading else f"{cells.get('FirstName', '')} {cells.get('LastName', '')}".strip()
    id_headings = {id_heading} | {find_heading(cells, [known]) for known in _ID_HEADINGS[:-1]}
    with located(f"line {row.line}"):
        student_id = checked_id(cells[id_heading] or lms_id or "")
        if re.fullmatch(r"\d[.,]\d+E\+\d+", student_id):
            raise InputError(f"a spreadsheet has rounded the ID to {student_id}; export the roster again")
    ids = {student_id, lms_id, *(cells[heading] for heading in id_headings if heading)}
    return Member(student_id, name or student_id, lms_id, frozenset(id_key(text) for text in ids if text), row)


def _distinct(members: list[Member]) -> list[Member]:
    by_id: dict[str, Member] = {}
    for member in members:
        if (first := by_id.setdefault(id_key(member.id), member)).name != member.name:
            raise InputError(
                f"line {member.row.line}: the ID {member.id} is also on line {first.row.line}; "
                "correct one, or choose another column with --id-column"
            )
    if not by_id:
        raise InputError("it lists no students")
    # One student's number in Canvas may be another's ID at the university. Such a number identifies only the second.
    counts = Counter(key for member in by_id.values() for key in member.ids)
    return [
        replace(member, ids=frozenset(key for key in member.ids if counts[key] == 1) | {own})
        for own, member in by_id.items()
    ]


def _spellings(name: str) -> set[str]:
    """A name with no spaces or marks, beginning at each of its words: Canvas puts the family name first."""
    words = name.split()
    return {normal("".join(words[start:] + words[:start])) for start in range(len(words))}

"""The gradebook: a CSV file that Canvas or Moodle imports."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from zcube.teaching.grading.examination import tidy
from zcube.teaching.grading.grade import Grade, hints_of
from zcube.teaching.grading.roster import Member, Roster
from zcube.teaching.grading.uploads import Lms
from zcube.teaching.lab import Lab
from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.io.csvfile import normal
from zcube.testbed.io.output import write_csv
from zcube.testbed.io.wording import listed

# Canvas finds these columns by their order, and Moodle by their headings.
_CANVAS_COLUMNS = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
_MOODLE_COLUMNS = ("Identifier", "Full name", "Grade", "Last modified (grade)", "Feedback comments")
_PLAIN_COLUMNS = ("student", "name", "grade")
_CANVAS_ASSIGNMENT = re.compile(r"(.*) \(\d+\)")


class Gradebook:
    """It has a row only for each graded submission, because a blank would clear a grade that the teacher gave."""

    def __init__(self, lab: Lab, lms: Lms | None, roster: Roster | None, assignment: str | None) -> None:
        self._lms = (roster and roster.lms) or lms
        self._roster = roster if roster and roster.lms else None
        self.assignment = _canvas_assignment(lab, self._roster, assignment) if self._lms == "canvas" else None
        self._most: float | None = None
        points = self._roster and self._roster.points_possible
        if points and points.cells.get(self.assignment or ""):
            with located("the roster's Points Possible"):
                self._most = points.number(str(self.assignment))

    @property
    def header(self) -> tuple[str, ...]:
        if self.assignment:
            return (*_CANVAS_COLUMNS, self.assignment)
        return _MOODLE_COLUMNS if self._lms == "moodle" else _PLAIN_COLUMNS

    def write(self, file: Path, graded: Sequence[tuple[Grade, Member | None]]) -> None:
        most = self._most or max(grade["out_of"] for grade, _ in graded)
        rows = [self._row(grade, member, most) for grade, member in graded if not grade["held"]]
        if self._lms == "canvas":
            rows.insert(0, ("Points Possible", "", "", "", "", tidy(most)))
        write_csv(file, self.header, rows)

    def _row(self, grade: Grade, member: Member | None, most: float) -> tuple[object, ...]:
        """`most` is the points that the gradebook gives for work that is all right."""
        cells = member.row.cells if member and self._roster else {}
        name, lms_id = member.name if member else grade["submission"], (member and member.lms_id) or grade["lms_id"]
        if member and cells.get("Maximum Grade"):
            most = member.row.number("Maximum Grade")
        points = tidy(most * grade["score"] / grade["out_of"])
        if self._lms == "canvas":
            return (name, lms_id, *(cells.get(heading, "") for heading in _CANVAS_COLUMNS[2:]), points)
        if self._lms == "moodle":
            feedback = "".join(f"<p>{html.escape(text)}</p>" for text in (*hints_of(grade), *grade["notes"]))
            changed = cells.get("Last modified (grade)", "").strip("-")
            return (cells.get("Identifier", f"Participant {lms_id}"), name, points, changed, feedback)
        return (member.id if member else grade["student"], name, points)


def _canvas_assignment(lab: Lab, roster: Roster | None, given: str | None) -> str:
    """The heading of the assignment's column. Canvas offers to make a new assignment for one that it does not know."""
    found = map(_CANVAS_ASSIGNMENT.fullmatch, roster.headings if roster else ())
    titles = {heading[0]: heading[1] for heading in found if heading}
    if not titles:
        return given or lab.name
    wanted = normal(given or lab.name)
    matching = [heading for heading, title in titles.items() if wanted in (normal(heading), normal(title))]
    matching = matching or [heading for heading, title in titles.items() if wanted in normal(title)]
    if len(matching) > 1:
        raise InputError(f"the roster has the assignments {listed(matching)}; choose one with --assignment")
    if given and not matching:
        raise InputError(f"the roster has no assignment '{given}'; {suggest(given, titles.values())}")
    return matching[0] if matching else lab.name

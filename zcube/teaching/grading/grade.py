"""One submission's grade, as `zcube lab check --json` prints it."""

from typing import TypedDict

from zcube.teaching.grading.examination import Check, Examined, one_line, tidy
from zcube.teaching.grading.identity import Submitted
from zcube.teaching.lab import Lab
from zcube.version import version


class Grade(TypedDict):
    submission: str
    lab: str
    passed: bool
    score: float
    out_of: float
    checks: list[Check]
    student: str | None
    lms_id: str | None
    late: bool
    held: bool
    notes: list[str]


def grade_of(lab: Lab, submitted: Submitted, examined: Examined) -> Grade:
    checks, work = examined["checks"], submitted.work
    if lab.unweighted_when_shared and not submitted.student:
        checks = [{**check, "score": int(check["passed"]), "out_of": 1} for check in checks]
    passed, notes = all(check["passed"] for check in checks), [*submitted.notes, *work.notes, *examined["notes"]]
    if not passed and work.record and work.record.version != version():
        notes.append(f"The lab was started with version {work.record.version:.60}, and checked with {version()}.")
    return Grade(
        submission=one_line(submitted.name),
        lab=lab.name,
        passed=passed,
        score=tidy(sum(check["score"] for check in checks)),
        out_of=tidy(sum(check["out_of"] for check in checks)),
        checks=checks,
        student=submitted.student.id if submitted.student else None,
        lms_id=submitted.upload.lms_id,
        late=work.late or bool(submitted.member and submitted.member.is_late),
        held=submitted.held,
        notes=[one_line(note) for note in dict.fromkeys(notes)],
    )


def hints_of(grade: Grade) -> list[str]:
    return [f"{check['name']}: {check['hint']}" for check in grade["checks"] if not check["passed"]]

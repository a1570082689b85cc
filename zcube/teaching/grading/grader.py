"""Grades one submission or a whole class, and writes the results."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zcube.progress import Progress
from zcube.studies.workers import cores
from zcube.teaching.grading import reports
from zcube.teaching.grading.examination import check_machine, examine, one_line
from zcube.teaching.grading.grade import Grade, grade_of
from zcube.teaching.grading.gradebook import Gradebook
from zcube.teaching.grading.identity import Submitted, identify
from zcube.teaching.grading.journal import Journal
from zcube.teaching.grading.outputs import Outputs, keep_earlier
from zcube.teaching.grading.roster import Roster, read_roster
from zcube.teaching.grading.uploads import Uploads, find_uploads
from zcube.teaching.grading.work import find_work
from zcube.teaching.lab import Lab
from zcube.teaching.students import checked_id, read_secret
from zcube.testbed.errors import InputError
from zcube.testbed.io.wording import counted, some

_MOST_JOBS = 8  # unless more are asked for


@dataclass(frozen=True)
class GradingOptions:
    student: str | None = None
    secret: Path | None = None
    roster: Path | None = None
    id_column: str | None = None
    assignment: str | None = None
    skip_late: bool = False
    timeout_s: int | None = None
    jobs: int | None = None
    outputs: Outputs = field(default_factory=Outputs)


def grade(lab: Lab, source: Path, options: GradingOptions, progress: Progress) -> dict[str, Any]:
    """Returns one submission's grade, or for a class, the list `submissions` of them."""
    student = None if options.student is None else checked_id(options.student)
    secret = read_secret(options.secret) if options.secret else None
    roster = read_roster(options.roster, options.id_column) if options.roster else None
    one_student = bool(student or options.outputs.gradescope)
    found = find_uploads(lab, source, one_student)
    if found.is_class and one_student:
        raise InputError(f"{source} holds a whole class, but --student and --gradescope are for one submission")
    check_machine(lab)
    outputs = options.outputs.for_class(source, bool(found.lms or roster)) if found.is_class else options.outputs
    gradebook = Gradebook(lab, found.lms, roster, options.assignment)
    outputs.check(lab, gradebook, options.roster)
    submissions = _submissions(lab, found, roster, options.skip_late)
    identify(found, submissions, student, secret, roster)
    timeout_s = options.timeout_s or lab.timeout_s
    journal = Journal(outputs.out if found.is_class else None, lab, timeout_s)
    grades = _grade_all(lab, submissions, timeout_s, options.jobs, journal, progress if found.is_class else Progress())
    if outputs.out:
        reports.write_table(outputs.out, grades)
    if outputs.gradebook:
        earlier = outputs.gradebook.read_bytes() if outputs.gradebook.exists() else None
        gradebook.write(outputs.gradebook, [(g, one.member) for g, one in zip(grades, submissions, strict=True)])
        if kept := keep_earlier(outputs.gradebook, earlier):
            progress.note(f"The earlier gradebook was different, and is kept as {kept}.")
    if outputs.gradescope:
        reports.write_gradescope(outputs.gradescope, grades[0])
    if outputs.junit:
        reports.write_junit(outputs.junit, grades)
    journal.remove()
    named = {"csv": outputs.out, "gradebook": outputs.gradebook, "gradescope": outputs.gradescope}
    written = {key: str(file) for key, file in (named | {"junit": outputs.junit}).items() if file}
    if not found.is_class:
        return {**grades[0], **written}
    ours = {file.name for file in (*outputs.files, options.roster, options.secret) if file}
    warnings = _warnings(submissions, grades, [name for name in found.stray if name not in ours], secret, roster)
    passed = all(one["passed"] for one in grades)
    return {"lab": lab.name, "passed": passed, "submissions": grades, **written, "warnings": warnings}


def _submissions(lab: Lab, found: Uploads, roster: Roster | None, skip_late: bool) -> list[Submitted]:
    submissions = []
    for upload in found.uploads:
        member = roster and roster.member_for(upload, found.lms)
        late = [entry for entry in upload.entries if skip_late and (entry.late or (member and member.is_late))]
        work = find_work(lab, [entry for entry in upload.entries if entry not in late])
        if late:
            work.late = True
            work.notes.append(f"Left out for being late: {some([str(entry.path) for entry in late], 3)}.")
        submissions.append(Submitted(upload, work))
    return submissions


def _grade_all(
    lab: Lab, submissions: list[Submitted], timeout_s: int, jobs: int | None, journal: Journal, progress: Progress
) -> list[Grade]:
    keys = [journal.key(lab.seed(submitted.student), submitted.work) for submitted in submissions]
    waiting = {key: submitted for key, submitted in zip(keys, submissions, strict=True) if key not in journal.results}
    if done := sum(key in journal.results for key in keys):
        progress.note(f"Resuming after {counted(done, 'submission')} of {len(keys)}.")
    stop = threading.Event()
    # With real packets, a check spends most of its time waiting.
    usual_jobs = min(cores() * (2 if lab.settings.real_packets else 1), _MOST_JOBS)
    pool = ThreadPoolExecutor(jobs or usual_jobs)
    try:
        futures = {
            pool.submit(examine, lab, lab.seed(submitted.student), submitted.work, timeout_s, stop): key
            for key, submitted in waiting.items()
        }
        for future in as_completed(futures):
            journal.add(key := futures[future], future.result())
            for submitted in (one for own_key, one in zip(keys, submissions, strict=True) if own_key == key):
                result = grade_of(lab, submitted, journal.results[key])
                progress.note(f"{result['submission']}: {result['score']} of {result['out_of']}")
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return [grade_of(lab, submitted, journal.results[key]) for key, submitted in zip(keys, submissions, strict=True)]


def _warnings(
    submissions: list[Submitted], grades: list[Grade], stray: list[str], secret: str | None, roster: Roster | None
) -> list[str]:
    """What the teacher should look at before importing the grades."""
    handed_in = {submitted.member.id for submitted in submissions if submitted.member}
    lists = {
        "Held back from the gradebook; see the notes": [one["submission"] for one in grades if one["held"]],
        "Late": [one["submission"] for one in grades if one["late"]],
        "Nothing was handed in by": [one.name for one in (roster.members if roster else ()) if one.id not in handed_in],
        "These files belong to no student": stray,
    }
    warnings = [one_line(f"{title}: {some(names)}.") for title, names in lists.items() if names]
    if not secret and any(submitted.student for submitted in submissions):
        warnings.append("No --secret was given, so each student's files chose their variant. Give it for a real grade.")
    return warnings

"""Decides whose variant each submission is graded against.

A submission's own files name a student, but a copy of a friend's work names the friend. So the teacher's word comes
first: the option --student, and then the roster.
"""

from collections import Counter
from dataclasses import dataclass, field

from zcube.teaching.grading.examination import one_line
from zcube.teaching.grading.roster import Member, Roster
from zcube.teaching.grading.uploads import Upload, Uploads
from zcube.teaching.grading.work import Work
from zcube.teaching.students import MAX_ID_CHARACTERS, Student, id_key, student_from_secret
from zcube.testbed.errors import InputError


@dataclass
class Submitted:
    upload: Upload
    work: Work
    member: Member | None = None
    student: Student | None = None  # None stands for the shared variant
    held: bool = False  # whether the teacher must look at it before it goes into the gradebook
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.member.name if self.member and self.upload.lms_id else self.upload.name


def identify(
    found: Uploads, submissions: list[Submitted], given: str | None, secret: str | None, roster: Roster | None
) -> None:
    """Fills in each submission's student, and says in its notes whatever was not as expected."""
    claims = [submitted.work.claimed for submitted in submissions if submitted.work.claimed]
    if secret and found.is_class:
        _check_secret(claims, secret)
    claim_counts = Counter(id_key(claim.id) for claim in claims)
    for submitted in submissions:
        claim = submitted.work.claimed
        if roster:
            submitted.member = roster.member_with_id(given) if given else roster.member_for(submitted.upload, found.lms)
        if roster and claim and not (submitted.member or given or found.is_class):
            submitted.member = roster.member_with_id(claim.id)
        student_id = _known_id(submitted, given, secret) or _unknown_id(submitted, secret, claim_counts, found)
        if student_id and claim and id_key(student_id) == id_key(claim.id) and not secret:
            submitted.student = claim
        elif student_id:
            submitted.student = student_from_secret(student_id, secret or "")
        if roster and not submitted.member:
            submitted.held = True
            submitted.notes.append("No student of the roster matches this submission.")
        _note_other_variant(submitted)
    rows = Counter(submitted.member.id for submitted in submissions if submitted.member)
    for submitted in submissions:
        if submitted.member and rows[submitted.member.id] > 1:
            submitted.held = True
            submitted.notes.append(f"Another submission also matches {submitted.member.id} in the roster.")


def _known_id(submitted: Submitted, given: str | None, secret: str | None) -> str | None:
    """The ID that the teacher's word gives. A student may have started under any of the IDs in their own row."""
    claim, member = submitted.work.claimed, submitted.member
    if member and claim and id_key(claim.id) in member.ids:
        return claim.id
    return member.id if member and (claim or secret or given) else given


def _unknown_id(submitted: Submitted, secret: str | None, claim_counts: Counter[str], found: Uploads) -> str | None:
    claim, upload = submitted.work.claimed, submitted.upload
    own_id = upload.lms_id or upload.name
    if not claim:
        if secret and not found.is_class:
            raise InputError("this work does not say whose it is; give --student too")
        usable_id = one_line(own_id.replace("\ufffd", "?"))[:MAX_ID_CHARACTERS] or "unnamed"
        return usable_id if secret else None
    if claim_counts[id_key(claim.id)] > 1 and id_key(claim.id) not in (id_key(own_id), id_key(upload.name)):
        submitted.held = True
        submitted.notes.append(f"Another submission also says that it is by {claim.id}. A roster would settle that.")
    return claim.id


def _note_other_variant(submitted: Submitted) -> None:
    claim, student = submitted.work.claimed, submitted.student
    if not student or not submitted.work.files:
        return
    if not claim:
        submitted.notes.append(f"No file names its student, so the work was graded as {student.id}'s variant.")
    elif id_key(claim.id) != id_key(student.id):
        submitted.notes.append(f"The work was started for {claim.id}, but was graded as {student.id}'s variant.")
    elif claim.code != student.code:
        submitted.notes.append(
            f"The work was started {'without a code' if claim.has_practice_code else 'with another code'}, so it "
            f"answers another variant than {student.id}'s. Start the lab again with the teacher's code."
        )


def _check_secret(claims: list[Student], secret: str) -> None:
    with_codes = {claim for claim in claims if not claim.has_practice_code}
    if len(with_codes) > 1 and all(claim.code != student_from_secret(claim.id, secret).code for claim in with_codes):
        raise InputError("no student's code comes from this secret; give the file that the codes were made with")

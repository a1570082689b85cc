"""Finds the files to grade among everything that one student handed in, whatever they are called."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from zcube.teaching.grading.archives import Entry, unpacked
from zcube.teaching.grading.names import Match, is_record, match
from zcube.teaching.grading.text import TEXT_SUFFIXES, as_utf8, is_utf8
from zcube.teaching.lab import Lab
from zcube.teaching.record import Record, fingerprint, is_stamped_starter, parse_record, stamped_student
from zcube.teaching.students import Student
from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_size
from zcube.testbed.io.wording import some

MAX_FILE_BYTES = 10**7

_MAX_CANDIDATES = 20  # that are read, for one file of the lab
_HELPER_SUFFIXES = (".py", ".yaml", ".csv")  # a student's program may import or read such a file beside it
_MAX_HELPER_BYTES = 10**6  # of all of them
# A folder with one of these pairs is a command's output, and holds copies of its inputs.
_OUTPUT_FILES = {"summary.json": "report.html", "sweep.json": "sweep.html", "plan.json": "plan.html"}


@dataclass
class Work:
    files: dict[str, bytes] = field(default_factory=dict)  # by the lab's names; text is in UTF-8
    missing: dict[str, str] = field(default_factory=dict)  # the reason for each file that is not there
    notes: list[str] = field(default_factory=list)
    claimed: Student | None = None  # whose variant the files say that they are
    record: Record | None = None
    late: bool = False


class _Candidate(NamedTuple):
    entry: Entry
    match: Match
    content: bytes

    def rank(self, starters: frozenset[str]) -> tuple[float, ...]:
        """The lowest counts. Each line decides only if those before it do not."""
        entry, text = self.entry, self.content.decode(errors="replace")
        return (
            not text.strip() or fingerprint(self.content) in starters or is_stamped_starter(text),  # never edited
            self.match >= Match.CONTAINS and not stamped_student(text),  # such as a test that the student wrote
            self.match == Match.SAME_TYPE,
            not entry.late,
            self.match == Match.CONTAINS,
            -entry.upload if self.match != Match.SAME_TYPE else 0,  # Canvas renames a second upload as a copy
            len(entry.path.parts),
            self.match,
            -entry.modified_s if self.match != Match.SAME_TYPE else 0,  # part1.csv and part2.csv stay in order
        )


def without_output(entries: list[Entry]) -> list[Entry]:
    paths = {entry.path for entry in entries}
    markers = [path for path in paths if path.name in _OUTPUT_FILES and len(path.parts) > 1]
    outputs = {path.parent for path in markers if path.with_name(_OUTPUT_FILES[path.name]) in paths}
    return [entry for entry in entries if outputs.isdisjoint(entry.path.parents)] or entries


def find_work(lab: Lab, entries: list[Entry]) -> Work:
    entries, refusals = unpacked(entries)
    work, entries = Work(notes=refusals), without_output(entries)
    work.record = _record(lab, entries, work)
    chosen: dict[str, Entry] = {}
    for name in lab.hand_in:
        if not (candidates := _candidates(lab, name, [e for e in entries if e not in chosen.values()], work)):
            held = f" What you handed in has {some([str(entry.path) for entry in entries], 4)}." if entries else ""
            work.missing[name] = " ".join([f"No file could be used as {name}.{held}", *work.notes[-1:]])
            continue
        chosen[name], how, content = candidates[0]
        if how != Match.SAME:
            work.notes.append(f"{chosen[name].path} was graded as {name}; please use that name.")
        if others := [str(other.entry.path) for other in candidates[1:] if other.match < Match.SAME_TYPE]:
            work.notes.append(f"There are several copies of {name}. {chosen[name].path} counts, not {some(others, 3)}.")
        try:
            work.files[name] = as_utf8(name, content) if name.endswith(TEXT_SUFFIXES) else content
        except InputError as error:
            work.missing[name] = f"{chosen[name].path} cannot be read as text: {error}. Save it as plain text."
        else:
            if name.endswith(TEXT_SUFFIXES) and not is_utf8(content):
                work.notes.append(f"{name} is not saved as UTF-8 text. It was still read; please save it as UTF-8.")
    stamps = (stamped_student(content.decode(errors="replace")) for content in work.files.values())
    work.claimed = next(filter(None, stamps), None) or (work.record and work.record.student)
    work.late = any(entry.late for entry in chosen.values() or entries)
    _add_helpers(lab, entries, list(chosen.values()), work)
    return work


def _record(lab: Lab, entries: list[Entry], work: Work) -> Record | None:
    named = [entry for entry in entries if is_record(entry.path.name)]
    contents = (_read(entry, work) for entry in sorted(named, key=lambda entry: len(entry.path.parts)))
    records = [record for content in contents if content and (record := parse_record(content))]
    own = next((record for record in records if record.lab == lab.name), None)
    if records and not own:
        work.notes.append(f"This work was started as the lab {records[0].lab:.40}, but was graded as {lab.name}.")
    return own


def _candidates(lab: Lab, name: str, entries: list[Entry], work: Work) -> list[_Candidate]:
    """The files that could be `name`, best first."""
    matches = [(entry, how) for entry in entries if (how := match(lab, entry.path.name, name)) != Match.NONE]
    matches.sort(key=lambda pair: (pair[1], len(pair[0].path.parts), pair[0].path))
    found = [
        _Candidate(entry, how, content)
        for entry, how in matches[:_MAX_CANDIDATES]
        if (content := _read(entry, work)) is not None
    ]
    return sorted(found, key=lambda candidate: candidate.rank(work.record.starters if work.record else frozenset()))


def _read(entry: Entry, work: Work) -> bytes | None:
    try:
        if entry.size_bytes > MAX_FILE_BYTES:
            raise InputError(f"it is larger than the limit of {format_size(MAX_FILE_BYTES)}")
        return entry.read()
    except InputError as error:
        work.notes.append(f"{entry.path} was left out: {error}.")
        return None


def _add_helpers(lab: Lab, entries: list[Entry], chosen: list[Entry], work: Work) -> None:
    folders, room_bytes = {entry.path.parent for entry in chosen}, _MAX_HELPER_BYTES
    for entry in sorted(entries, key=lambda entry: entry.size_bytes):
        name = entry.path.name
        is_helper = entry.path.parent in folders and name.endswith(_HELPER_SUFFIXES) and len(name.encode()) < 200
        is_new = entry not in chosen and name.lower() not in map(str.lower, lab.hand_in)
        if is_helper and is_new and (room_bytes := room_bytes - entry.size_bytes) >= 0:
            with suppress(InputError):  # a program that needs it then says so
                work.files[name] = as_utf8(name, entry.read())

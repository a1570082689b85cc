"""Finds the files to grade among everything that one student handed in, whatever they are called."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zcube.teaching.grading.archives import Entry, unpacked
from zcube.teaching.lab import Lab
from zcube.teaching.record import RECORD, Record, fingerprint, parse_record
from zcube.teaching.students import Student, stamped_student
from zcube.testbed.errors import InputError
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.units import format_size
from zcube.testbed.io.wording import some

MAX_FILE_BYTES = 10**7

_TEXT_SUFFIXES = (".py", ".yaml", ".yml", ".csv", ".txt", ".md", ".json")
_HELPER_SUFFIXES = (".py", ".yaml", ".csv")  # a student's program may import or read such a file beside it
_MAX_HELPER_BYTES = 10**6  # of all of them
_ALSO_SAVED_AS = {".yaml": (".yml",), ".yml": (".yaml",), ".csv": (".xlsx", ".xls", ".ods", ".tsv")}
_OUTPUT_MARKERS = ("summary.json", "plan.json")  # such a folder is a command's output, and holds copies of its inputs
_COPY_ENDING = re.compile(r"(?:-\d+| ?\(\d+\)| -? ?copy(?: \d+)?)+$")
_CODING_LINE = re.compile(r"\A((?:.*\n){0,2}?\s*#.*?coding[:=]\s*)[-\w.]+")

# How well a file's name matches, best first.
_SAME, _COPY, _CONTAINS, _SAME_KIND = range(4)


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
    match: int
    content: bytes


def without_output(entries: list[Entry]) -> list[Entry]:
    outputs = {entry.path.parent for entry in entries if entry.path.name in _OUTPUT_MARKERS} - {PurePosixPath()}
    return [entry for entry in entries if outputs.isdisjoint(entry.path.parents)]


def is_named_for(lab: Lab, entry: Entry) -> bool:
    """Whether the file's name shows that it is work for this lab."""
    return entry.path.name == RECORD or any(_match(lab, entry, name) in (_SAME, _COPY) for name in lab.hand_in)


def find_work(lab: Lab, entries: list[Entry]) -> Work:
    entries, refusals = unpacked(entries)
    work, entries = Work(notes=refusals), without_output(entries) or entries
    work.record = _record(lab, entries, work)
    chosen: dict[str, Entry] = {}
    for name in lab.hand_in:
        if not (candidates := _candidates(lab, name, [e for e in entries if e not in chosen.values()], work)):
            held = f" What you handed in has {some([str(entry.path) for entry in entries], 4)}." if entries else ""
            work.missing[name] = " ".join([f"No file could be used as {name}.{held}", *work.notes[-1:]])
            continue
        chosen[name], match, content = candidates[0]
        if match != _SAME:
            work.notes.append(f"{chosen[name].path} was graded as {name}; please use that name.")
        if others := [str(other.entry.path) for other in candidates[1:] if other.match < _SAME_KIND]:
            work.notes.append(f"There are several copies of {name}. {chosen[name].path} counts, not {some(others, 3)}.")
        try:
            work.files[name] = _as_utf8(name, content, work)
        except InputError as error:
            work.missing[name] = f"{chosen[name].path} cannot be read as text: {error}. Save it as plain text."
    stamps = (stamped_student(content.decode(errors="replace")) for content in work.files.values())
    work.claimed = next(filter(None, stamps), None) or (work.record and work.record.student)
    work.late = any(entry.late for entry in chosen.values() or entries)
    _add_helpers(lab, entries, list(chosen.values()), work)
    return work


def _record(lab: Lab, entries: list[Entry], work: Work) -> Record | None:
    named = [entry for entry in entries if _COPY_ENDING.sub("", entry.path.stem) + entry.path.suffix == RECORD]
    contents = (_read(entry, work) for entry in sorted(named, key=lambda entry: len(entry.path.parts)))
    records = [record for content in contents if content and (record := parse_record(content))]
    own = next((record for record in records if record.lab == lab.name), None)
    if records and not own:
        work.notes.append(f"This work was started as the lab {records[0].lab:.40}, but was graded as {lab.name}.")
    return own


def _candidates(lab: Lab, name: str, entries: list[Entry], work: Work) -> list[_Candidate]:
    """The files that could be `name`, best first."""
    starters = work.record.starters if work.record else frozenset()

    def by_name(pair: tuple[Entry, int]) -> tuple[object, ...]:
        entry, match = pair
        # An upload that has been renamed as a copy is the newer one. In a folder, the exact name counts.
        kind = (match == _SAME_KIND, not entry.late, match == _CONTAINS)
        return (*kind, -entry.upload, len(entry.path.parts), match, -entry.modified_s, str(entry.path))

    matching = [(entry, match) for entry in entries if (match := _match(lab, entry, name)) is not None]
    best = sorted(matching, key=by_name)[:10]
    found = [_Candidate(*pair, content) for pair in best if (content := _read(pair[0], work)) is not None]
    return sorted(found, key=lambda candidate: not candidate.content or fingerprint(candidate.content) in starters)


def _match(lab: Lab, entry: Entry, wanted: str) -> int | None:
    name, (stem, suffix) = entry.path.name.lower(), _split(wanted.lower())
    if entry.path.name == wanted:
        return _SAME
    suffixes = (suffix, *_ALSO_SAVED_AS.get(suffix, ()))
    own_stem, own_suffix = _split(name)
    if own_suffix in (".txt", *suffixes) and _split(own_stem)[1] in suffixes:  # an editor has added its own suffix
        own_stem, own_suffix = _split(own_stem)
    if (own_stem := _COPY_ENDING.sub("", own_stem)) == stem and own_suffix in (*suffixes, ".txt", ""):
        return _COPY
    if own_suffix not in suffixes or own_stem + own_suffix in map(str.lower, (*lab.starter_names, RECORD)):
        return None
    contained = [other for other in lab.hand_in if _split(other.lower())[0] in own_stem and other.endswith(suffix)]
    if contained:  # one name may contain another, as unavoidable does avoidable
        return _CONTAINS if max(contained, key=len) == wanted else None
    return _SAME_KIND


def _split(name: str) -> tuple[str, str]:
    return PurePosixPath(name).stem, PurePosixPath(name).suffix


def _read(entry: Entry, work: Work) -> bytes | None:
    try:
        if entry.size_bytes > MAX_FILE_BYTES:
            raise InputError(f"it is larger than the limit of {format_size(MAX_FILE_BYTES)}")
        return entry.read()
    except InputError as error:
        work.notes.append(f"{entry.path} was left out: {error}.")
        return None


def _as_utf8(name: str, content: bytes, work: Work) -> bytes:
    if not name.endswith(_TEXT_SUFFIXES):
        return content
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).write_bytes(content)
        try:
            text = read_text(file, MAX_FILE_BYTES, "a text file")
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{file}: ")) from error
    if b"\0" in content or content.decode(errors="replace").encode() != content:
        work.notes.append(f"{name} is not saved as UTF-8 text. It was converted; please save it as UTF-8.")
    return (_CODING_LINE.sub(r"\1utf-8", text) if name.endswith(".py") else text).encode()


def _add_helpers(lab: Lab, entries: list[Entry], chosen: list[Entry], work: Work) -> None:
    folders, room_bytes = {entry.path.parent for entry in chosen}, _MAX_HELPER_BYTES
    for entry in sorted(entries, key=lambda entry: entry.size_bytes):
        name = entry.path.name
        is_helper = entry.path.parent in folders and name.endswith(_HELPER_SUFFIXES) and len(name.encode()) < 200
        is_new = entry not in chosen and name.lower() not in map(str.lower, lab.hand_in)
        if is_helper and is_new and (room_bytes := room_bytes - entry.size_bytes) >= 0:
            work.files[name] = _read(entry, work) or b""

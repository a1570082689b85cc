"""Divides a folder or a zip among the students who handed it in."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from zcube.teaching.grading.archives import Entry, class_allowance, entries_in, entry_of, members, unpacked
from zcube.teaching.grading.names import Match, best_match, is_record
from zcube.teaching.grading.work import find_work, without_output
from zcube.teaching.lab import Lab
from zcube.testbed.errors import InputError, located

Lms = Literal["canvas", "moodle"]  # a learning management system

# Canvas: NAME_[LATE_]USER_ATTACHMENT_FILE, or NAME_[LATE_]USER_text.html for an answer that was typed in.
_CANVAS = re.compile(
    r"(?P<name>[^\s.A-Z]*?)_(?P<late>LATE_|late_)?(?P<id>\d+)_(?:(?P<upload>\d+)_(?P<file>.+)|(?:text|link)\.html)"
)
# With anonymous grading: [LATE_]anon_LETTERS_ATTACHMENT_FILE.
_CANVAS_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon_[A-Za-z\d]{5})_(?P<upload>\d+)_(?P<file>.+)")
# Moodle: FULL NAME_PARTICIPANT_assignsubmission_PLUGIN, as a folder or as the start of a file's name.
_MOODLE = re.compile(r"(?P<name>.*)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")
_LOOSE_SUFFIXES = (".py", ".yaml")  # such a file gets a row of grades, although it is not in a student's folder


@dataclass
class Upload:
    """Everything that one student handed in."""

    name: str
    entries: list[Entry] = field(default_factory=list)
    lms_id: str | None = None


class Uploads(NamedTuple):
    uploads: list[Upload]
    is_class: bool
    lms: Lms | None = None
    stray: tuple[str, ...] = ()  # the files that belong to no student


class _Owner(NamedTuple):
    lms: Lms | None
    name: str
    lms_id: str | None
    entry: Entry  # under the name that the student gave it


def find_uploads(lab: Lab, path: Path, one_student: bool) -> Uploads:
    """With `one_student`, only a download of several students' work from Canvas or Moodle is taken for a class."""
    entries, folders = _entries(path)
    if download := _from_lms(entries):
        # Other files may happen to have such names, as marks_2027_01_15.csv has. See which side holds the work.
        others = _by_top_name([entry for entry in entries if not _owner(entry)], set())
        if _evidence(lab, download.uploads) > _evidence(lab, others) and (len(download.uploads) > 1 or not one_student):
            return download
    uploads = _by_top_name(entries, folders)
    if one_student or not _is_class(lab, _by_top_name(without_output(entries), set()), folders):
        return Uploads([Upload(path.resolve().name, entries)], is_class=False)
    stray = tuple(
        upload.name
        for upload in uploads
        if not (_is_container(upload, folders) or upload.name.lower().endswith(_LOOSE_SUFFIXES))
    )
    return Uploads([upload for upload in uploads if upload.name not in stray], True, None, stray)


def _by_top_name(entries: list[Entry], folders: set[str]) -> list[Upload]:
    by_name = {name: Upload(name) for name in folders}
    for entry in entries:
        top, *rest = entry.path.parts
        by_name.setdefault(top, Upload(top)).entries.append(replace(entry, path=PurePosixPath(*rest or [top])))
    return [by_name[name] for name in sorted(by_name)]


def _is_container(upload: Upload, folders: set[str]) -> bool:
    return upload.name in folders or upload.entries[0].is_archive


def _is_class(lab: Lab, uploads: list[Upload], folders: set[str]) -> bool:
    containers = [_best_match(lab, upload) for upload in uploads if _is_container(upload, folders)]
    loose = [upload for upload in uploads if not _is_container(upload, folders)]
    if any(is_record(upload.name) for upload in loose):
        return False
    # A class's folder may have a stray copy of a starter file, and a student's may have one folder of old work.
    several_hold_work = sum(how <= Match.COPY for how in containers) > 1
    best_loose = min((_best_match(lab, upload) for upload in loose), default=Match.NONE)
    if best_loose <= Match.COPY:
        return several_hold_work
    students = {find_work(lab, upload.entries).claimed for upload in loose} - {None}
    if students or best_loose == Match.CONTAINS:
        return len(students) > 1 or several_hold_work
    return any(how != Match.NONE for how in containers)


def _evidence(lab: Lab, uploads: list[Upload]) -> tuple[int, ...]:
    """How many of the uploads hold a file with a name like the lab's; then of the right type; then any file."""
    matches = [_best_match(lab, upload) for upload in uploads]
    return tuple(sum(how <= worst for how in matches) for worst in (Match.CONTAINS, Match.SAME_TYPE, Match.NONE))


def _best_match(lab: Lab, upload: Upload) -> Match:
    return min((best_match(lab, entry.path.name) for entry in unpacked(upload.entries)[0]), default=Match.NONE)


def _entries(path: Path) -> tuple[list[Entry], set[str]]:
    """All the files, and the names of the folders at the top. Those include empty ones."""
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if path.is_dir():
        try:
            entries = list(entries_in(path))
            folders = {entry.name for entry in path.glob("[!._]*") if entry.is_dir() and not os.listdir(entry)}
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        entries = [member for entry in entries for member in _downloaded(entry) or [entry]]
    elif (file := entry_of(path, PurePosixPath(path.name))).is_archive:
        with located(f"{path} is refused"):
            entries, folders = _unwrapped(members(file, class_allowance())), set()
    else:
        entries, folders = [file], set()
    return entries, folders | {entry.path.parts[0] for entry in entries if len(entry.path.parts) > 1}


def _downloaded(entry: Entry) -> list[Entry]:
    """The files of a zip from Canvas or Moodle. A teacher's folder may have several, such as one with late work."""
    if len(entry.path.parts) == 1 and entry.path.suffix.lower() == ".zip" and not _owner(entry):
        with suppress(InputError):  # it is then taken for one student's archive, and the refusal is in their row
            inside = _unwrapped(members(entry, class_allowance()))
            return inside if any(map(_owner, inside)) else []
    return []


def _unwrapped(entries: list[Entry]) -> list[Entry]:
    """Without the one folder that holds everything, as in the zip of a folder."""
    tops = {entry.path.parts[0] if len(entry.path.parts) > 1 else None for entry in entries}
    if len(tops) != 1 or None in tops or _MOODLE.fullmatch(entries[0].path.parts[0]):
        return entries
    return _unwrapped([replace(entry, path=PurePosixPath(*entry.path.parts[1:])) for entry in entries])


def _from_lms(entries: list[Entry]) -> Uploads | None:
    by_id: dict[str, Upload] = {}
    stray, lms = [], None
    for entry in entries:
        if owner := _owner(entry):
            lms, upload = owner.lms, Upload(owner.name, lms_id=owner.lms_id)
            by_id.setdefault(owner.lms_id or owner.name, upload).entries.append(owner.entry)
        else:
            stray.append(str(entry.path))
    uploads = sorted(by_id.values(), key=lambda upload: (upload.name, upload.lms_id or ""))
    return Uploads(uploads, True, lms, tuple(stray)) if uploads else None


def _owner(entry: Entry) -> _Owner | None:
    """The student whom Canvas or Moodle has put into a file's name."""
    top, *rest = entry.path.parts
    if found := _MOODLE.fullmatch(top):
        return _Owner("moodle", found["name"], found["id"], replace(entry, path=PurePosixPath(found["file"], *rest)))
    if rest or not (found := _CANVAS_ANONYMOUS.fullmatch(top) or _CANVAS.fullmatch(top)):
        return None
    path, upload = PurePosixPath(found["file"] or "text.html"), int((found["upload"] or "0")[:18])
    renamed = replace(entry, path=path, late=bool(found["late"]), upload=upload)
    if found.re is _CANVAS_ANONYMOUS:  # no gradebook can be made for such a student
        return _Owner(None, found["name"], None, renamed)
    return _Owner("canvas", found["name"] or found["id"], found["id"], renamed)

"""Divides a folder or a zip among the students who handed it in."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from zcube.teaching.grading.archives import Entry, class_allowance, entries_in, entry_of, members, unpacked
from zcube.teaching.grading.work import is_named_for, without_output
from zcube.teaching.lab import Lab
from zcube.teaching.record import RECORD
from zcube.testbed.errors import InputError, located

Lms = Literal["canvas", "moodle"]  # a learning management system

# Canvas: NAME_[LATE_]USER_ATTACHMENT_FILE, or NAME_[LATE_]USER_text.html for an answer that was typed in.
_CANVAS = re.compile(
    r"(?P<name>\w*?)_(?P<late>LATE_|late_)?(?P<id>\d+)_(?:(?P<upload>\d+)_(?P<file>.+)|(?P<page>(?:text|link)\.html))"
)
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


def find_uploads(lab: Lab, path: Path, one_student: bool) -> Uploads:
    """With `one_student`, only a download from Canvas or Moodle is taken for a class."""
    entries, folders = _entries(path)
    loose_work = [entry for entry in entries if len(entry.path.parts) == 1 and is_named_for(lab, entry)]
    download = _from_lms(entries)
    if download and (len(download.uploads) > 1 or not (loose_work or one_student)):
        return download
    by_name = {name: Upload(name) for name in folders}
    for entry in entries:
        top, *rest = entry.path.parts
        by_name.setdefault(top, Upload(top)).entries.append(replace(entry, path=PurePosixPath(*rest or [top])))
    # A class's folder may have a stray copy of a starter file, and a student's may have a subfolder with an old copy.
    with_work = [name for name, upload in by_name.items() if _holds_work(lab, upload, name in folders)]
    is_started_lab = any(entry.path.name == RECORD for entry in loose_work)
    if one_student or is_started_lab or len(with_work) <= bool(loose_work):
        return Uploads([Upload(path.resolve().name, entries)], is_class=False)
    stray = tuple(
        name
        for name, upload in by_name.items()
        if name not in folders and not upload.entries[0].is_archive and not name.lower().endswith(_LOOSE_SUFFIXES)
    )
    return Uploads([by_name[name] for name in sorted(by_name) if name not in stray], True, None, stray)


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
    entries = without_output(entries) or entries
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
            lms, name, lms_id, renamed = owner
            by_id.setdefault(lms_id, Upload(name or lms_id, lms_id=lms_id)).entries.append(renamed)
        else:
            stray.append(str(entry.path))
    uploads = sorted(by_id.values(), key=lambda upload: (upload.name, upload.lms_id))
    return Uploads(uploads, True, lms, tuple(stray)) if uploads else None


def _owner(entry: Entry) -> tuple[Lms, str, str, Entry] | None:
    """The system that named a file, its student's name and number, and the file as the student named it."""
    top, *rest = entry.path.parts
    if found := _MOODLE.fullmatch(top):
        return "moodle", found["name"], found["id"], replace(entry, path=PurePosixPath(found["file"], *rest))
    if (found := _CANVAS.fullmatch(top)) and found["name"] == found["name"].lower():
        path, upload = PurePosixPath(found["file"] or found["page"], *rest), int((found["upload"] or "0")[:18])
        return "canvas", found["name"], found["id"], replace(entry, path=path, late=bool(found["late"]), upload=upload)
    return None


def _holds_work(lab: Lab, upload: Upload, is_folder: bool) -> bool:
    if not is_folder and not upload.entries[0].is_archive:
        return False
    return any(is_named_for(lab, entry) for entry in upload.entries) or any(
        is_named_for(lab, entry) for entry in unpacked(upload.entries)[0]
    )

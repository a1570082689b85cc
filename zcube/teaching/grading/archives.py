"""Lists the files of a folder or an archive. Nothing is ever unpacked under the name that an archive gives it."""

import io
import lzma
import os
import tarfile
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.units import format_size

MAX_DEPTH = 3  # of archives inside archives, in one submission

_ZIP_SUFFIXES = (".zip",)
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_OTHER_ARCHIVE_SUFFIXES = (".rar", ".7z")
_UTF8_FLAG = 0x800
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),  # RuntimeError is for a password, or an unknown compression
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)


@dataclass(frozen=True)
class Entry:
    """A file, wherever it is."""

    path: PurePosixPath
    size_bytes: int
    modified_s: float
    open: Callable[[], IO[bytes]]
    late: bool = False
    upload: int = 0  # a later upload has a higher number

    def read(self) -> bytes:
        with _reading(), self.open() as file:
            return file.read(self.size_bytes)

    @property
    def is_archive(self) -> bool:
        return self.path.name.lower().endswith(_ZIP_SUFFIXES + _TAR_SUFFIXES + _OTHER_ARCHIVE_SUFFIXES)


@dataclass
class Allowance:
    """How much may still be unpacked."""

    most_bytes: int
    most_files: int
    used_bytes: int = 0
    used_files: int = 0

    def take(self, size_bytes: int) -> None:
        self.used_bytes, self.used_files = self.used_bytes + size_bytes, self.used_files + 1
        if self.used_bytes > self.most_bytes:
            raise InputError(f"it unpacks to more than the limit of {format_size(self.most_bytes)}")
        if self.used_files > self.most_files:
            raise InputError(f"it holds more than the limit of {self.most_files:,} files")


def class_allowance() -> Allowance:
    return Allowance(2 * 10**9, 200_000)


def student_allowance() -> Allowance:
    return Allowance(200 * 10**6, 20_000)


def entry_of(file: Path, path: PurePosixPath) -> Entry:
    status = file.stat()
    return Entry(path, status.st_size, status.st_mtime, lambda: file.open("rb"))


def entries_in(folder: Path) -> Iterator[Entry]:
    """A link to a folder is followed only at the top, where it may be a student's folder."""
    for top in sorted(entry for entry in folder.iterdir() if not _is_clutter(entry.name)):
        files = [top]
        for parent, folders, names in os.walk(top):
            folders[:] = [name for name in folders if not _is_clutter(name)]
            files += [Path(parent, name) for name in names if not _is_clutter(name)]
        for file in sorted(filter(os.path.isfile, files)):
            yield entry_of(file, PurePosixPath(_normal(file.relative_to(folder).as_posix())))


def members(archive: Entry, allowance: Allowance) -> list[Entry]:
    """Refuses an archive that is damaged, that is too large, or that has a name which leads out of its folder."""
    name = archive.path.name.lower()
    if name.endswith(_OTHER_ARCHIVE_SUFFIXES):
        raise InputError("only zip and tar archives can be opened")
    found = []
    with _reading():
        for member in (_zip_members if name.endswith(_ZIP_SUFFIXES) else _tar_members)(archive):
            allowance.take(member.size_bytes)
            if member.path.is_absolute() or PureWindowsPath(member.path).drive or ".." in member.path.parts:
                raise InputError(f"it would unpack {str(member.path)!r:.80} outside its folder")
            if member.path.parts and not any(map(_is_clutter, member.path.parts)):
                found.append(replace(member, late=archive.late, upload=archive.upload))
    return found


def unpacked(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """One student's files, with each archive replaced by its contents. Also says which archives were refused."""
    files, refusals, allowance = [], [], student_allowance()
    waiting = [(entry, 0) for entry in entries]
    for entry, depth in waiting:
        if not entry.is_archive:
            files.append(entry)
            continue
        try:
            with located(f"{entry.path} was not opened"):
                if depth == MAX_DEPTH:
                    raise InputError(f"it is inside {MAX_DEPTH} other archives")
                if entry.size_bytes > allowance.most_bytes:
                    raise InputError(f"it is larger than the limit of {format_size(allowance.most_bytes)}")
                # Seeking inside a compressed member is very slow, so the archive is read into memory first.
                inside = members(replace(entry, open=partial(io.BytesIO, entry.read())), left := replace(allowance))
        except InputError as error:
            refusals.append(f"{error}.")
        else:
            allowance = left
            waiting += [(replace(member, path=entry.path / member.path), depth + 1) for member in inside]
    return files, refusals


def _zip_members(archive: Entry) -> Iterator[Entry]:
    opened = zipfile.ZipFile(archive.open())
    for info in opened.infolist():
        name = info.filename
        if not info.flag_bits & _UTF8_FLAG:
            with suppress(UnicodeError):  # macOS and others write UTF-8 names without setting the flag
                name = name.encode("cp437").decode()
        if not (name := _normal(name)).endswith("/"):
            modified_s = time.mktime((*info.date_time, 0, 0, -1))
            yield Entry(PurePosixPath(name), info.file_size, modified_s, partial(opened.open, info))


def _tar_members(archive: Entry) -> Iterator[Entry]:
    opened = tarfile.open(fileobj=archive.open())  # noqa: SIM115 (the members are read later)

    def content(info: tarfile.TarInfo) -> IO[bytes]:
        return (info.isfile() and opened.extractfile(info)) or io.BytesIO()

    for info in opened:
        # A folder or a link has no content. It gets a hidden name, so that it is counted but then left out.
        path = PurePosixPath(_normal(info.name), "" if info.isfile() else ".not a file")
        yield Entry(path, info.size, info.mtime, partial(content, info))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = "it needs a password" if "password" in str(error) else getattr(error, "strerror", None) or error
        raise InputError(f"it cannot be read ({str(cause).splitlines()[0] if str(cause) else 'cut short'})") from error


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/").encode(errors="replace").decode())


def _is_clutter(name: str) -> bool:
    """Whether an operating system, an editor or Python made this file or folder."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "__pycache__", "site-packages")

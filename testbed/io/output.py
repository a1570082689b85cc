"""Writes files whole or not at all, and gives them to the user who typed `sudo`."""

import csv
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from zcube.testbed.errors import InputError

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+$)")


def folder_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:40] or "run"


def check_destination(out: Path, marker: str, overwrite: bool) -> bool:
    """Whether `out` holds earlier output, known by its `marker` file, that may be replaced."""
    try:
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is a file; give --out a folder")
        if not out.exists() or all(entry.match(".*.part") for entry in out.iterdir()):
            return False
        if not (out / marker).is_file():
            raise InputError(f"{out} holds other files; give --out a new or empty folder")
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; give another --out") from error
    if not overwrite:
        raise InputError(f"{out} holds earlier results; give another --out, or --overwrite to replace them")
    return True


@contextmanager
def staged(out: Path, replaces: Sequence[str] = ()) -> Iterator[Path]:
    """Give a hidden folder to write in. Its entries move into `out` only if the block raises no error.

    The entries of `out` that `replaces` names are removed first.
    """
    made = not out.exists()
    try:
        make_directory(out)
        scratch = Path(tempfile.mkdtemp(".part", ".", out))
        try:
            (new := scratch / "new").mkdir()
            yield new
            for name in filter(lambda name: os.path.lexists(out / name), replaces):
                (out / name).rename(scratch / name)
            for entry in list(new.iterdir()):
                entry.replace(out / entry.name)
        finally:
            shutil.rmtree(scratch)
            if made and not any(out.iterdir()):
                out.rmdir()
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; give a folder that can be written") from error


def make_directory(path: Path, exist_ok: bool = True) -> None:
    if exist_ok and path.is_dir():
        return
    if path.parent != path:
        make_directory(path.parent)
    path.mkdir()
    _hand_over(path)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_bytes(path: Path, content: bytes) -> None:
    unfinished = path.with_name(f".{path.name}.part")
    try:
        unfinished.unlink(missing_ok=True)
        with unfinished.open("xb") as file:
            file.write(content)
        _hand_over(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    write_text(path, text.getvalue())


def write_json(path: Path, value: dict[str, Any]) -> dict[str, Any]:
    """Write a value as JSON, and return it as a reader of the file would get it."""
    text = json.dumps(value, indent=2, allow_nan=False)
    write_text(path, text + "\n")
    stored: dict[str, Any] = json.loads(text)
    return stored


def _cell(value: object) -> object:
    """Format a value for a CSV file. An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _hand_over(path: Path) -> None:
    if "SUDO_UID" in os.environ and os.geteuid() == 0:
        with suppress(OSError, ValueError):  # a VM's shared folder has one fixed owner
            os.lchown(path, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)))

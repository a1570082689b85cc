"""Writes files whole or not at all, and gives them to the user who typed `sudo`."""

import csv
import io
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import NoneType
from typing import Any, BinaryIO

from zcube.testbed.io.sudo import sudo_user

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+$)")
_MAY_BE_FORMULA = re.compile(r"\0[-+=@\t]")  # in cells that each follow a NUL
_ROWS_AT_ONCE = 1024


def folder_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:40] or "run"


def shown_folder(path: Path) -> str:
    """What a folder's own files call it. They hold no absolute path, so that they can be moved and published."""
    return path.name if path.is_absolute() else str(path)


def make_directory(path: Path, exist_ok: bool = True) -> None:
    if exist_ok and path.is_dir():
        return
    if path.parent != path:
        make_directory(path.parent)
    try:
        path.mkdir()
    except FileExistsError:
        if not exist_ok or not path.is_dir():  # otherwise another command has just made it
            raise
    else:
        _hand_over(path)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_bytes(path: Path, content: bytes) -> None:
    with _whole_file(path) as file:
        file.write(content)


def copy_file(source: Path, path: Path) -> None:
    """A copy of a program can be run too."""
    with source.open("rb") as original, _whole_file(path) as file:
        shutil.copyfileobj(original, file)
        if executable := source.stat().st_mode & 0o111:
            with suppress(OSError):  # a VM's shared folder has fixed modes
                os.chmod(file.name, os.stat(file.name).st_mode | executable)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Returns the number of rows under the header."""
    remaining, count = iter(rows), 0
    with _whole_file(path) as file:
        file.write(csv_text([header]).encode(errors="replace"))
        while batch := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
            file.write(csv_text(batch).encode(errors="replace"))
            count += len(batch)
    return count


def write_json(path: Path, value: dict[str, Any]) -> dict[str, Any]:
    """Write a value as JSON, and return it as a reader of the file would get it."""
    text = json.dumps(value, indent=2, allow_nan=False)
    write_text(path, text + "\n")
    stored: dict[str, Any] = json.loads(text)
    return stored


@contextmanager
def _whole_file(path: Path) -> Iterator[BinaryIO]:
    unfinished = path.with_name(f".{path.name}.part")
    try:
        unfinished.unlink(missing_ok=True)
        with unfinished.open("xb") as file:
            yield file
        _hand_over(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def csv_text(rows: Sequence[Sequence[object]]) -> str:
    """If no cell needs quotes or an apostrophe, the cells are simply joined, which is five times as fast."""
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 1:
        columns = [_plain_cells(column) for column in zip(*rows, strict=True)]
        if all(columns):
            return "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _plain_cells(column: Sequence[Any]) -> Sequence[str]:
    """A column's cells as text; or none, if any is more than a number, a blank or plain text."""
    kinds = set(map(type, column))
    if kinds == {str}:
        joined = "\0".join(("", *column))
        return () if any(mark in joined for mark in ',"\r\n') or _MAY_BE_FORMULA.search(joined) else column
    if kinds - {NoneType} not in ({int}, {float}, set()):
        return ()
    if kinds == {int} and column[0] != column[-1]:  # such as ids, which are all different
        return list(map(str, column))
    texts = {value: "" if value is None else str(_cell(value)) for value in set(column)}
    return list(map(texts.__getitem__, column))


def _cell(value: object) -> object:
    """Format a value for a CSV file. An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _hand_over(path: Path) -> None:
    if owner := sudo_user():
        with suppress(OSError):  # a VM's shared folder has one fixed owner
            os.lchown(path, *owner)

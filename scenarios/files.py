"""Writes files whole or not at all, and gives them to the user who typed `sudo`."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path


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
    writer.writerow(header)
    writer.writerows([f"{cell:.12g}" if isinstance(cell, float) else cell for cell in row] for row in rows)
    write_text(path, text.getvalue())


def _hand_over(path: Path) -> None:
    if "SUDO_UID" in os.environ and os.geteuid() == 0:
        with suppress(OSError, ValueError):  # a VM's shared folder has one fixed owner
            os.lchown(path, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)))

"""The files that grading writes. They are checked before any work is done, so that no other file is lost."""

import csv
import itertools
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from zcube.teaching.grading import reports
from zcube.teaching.grading.examination import examine
from zcube.teaching.grading.gradebook import Gradebook
from zcube.teaching.grading.work import Work
from zcube.teaching.lab import Lab
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import make_directory, write_bytes


@dataclass(frozen=True)
class Outputs:
    out: Path | None = None
    gradebook: Path | None = None
    gradescope: Path | None = None
    junit: Path | None = None

    def for_class(self, source: Path, with_gradebook: bool) -> "Outputs":
        """With the usual names: inside a class's folder, or beside its zip."""

        def usual(name: str) -> Path:
            return source / name if source.is_dir() else source.with_name(f"{source.stem}-{name}")

        gradebook = self.gradebook or (usual("gradebook.csv") if with_gradebook else None)
        return replace(self, out=self.out or usual("grades.csv"), gradebook=gradebook)

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.out, self.gradebook, self.gradescope, self.junit) if file]

    def check(self, lab: Lab, gradebook: Gradebook, roster: Path | None) -> None:
        """A file may replace only an earlier one of its own kind."""
        resolved = [Path(os.path.realpath(file)) for file in (*self.files, *([roster] if roster else []))]
        if twice := next((file for file in resolved if resolved.count(file) > 1), None):
            raise InputError(f"{twice.name} is named for two different files; give each a name of its own")
        for option, file, start in (
            ("--out", self.out, ",".join(reports.FIRST_COLUMNS)),
            ("--gradebook", self.gradebook, ",".join(gradebook.header[:5])),
            ("--gradescope", self.gradescope, reports.GRADESCOPE_START),
            ("--junit", self.junit, reports.JUNIT_START),
        ):
            if not file:
                continue
            try:
                make_directory(file.parent)
                earlier = file.read_text("utf-8", errors="replace") if os.path.lexists(file) else ""
            except OSError as error:
                raise InputError(f"{file}: {error.strerror}; give another {option}") from error
            if earlier and not (earlier.startswith(start) and _has_only_our_columns(option, earlier, lab, gradebook)):
                raise InputError(f"{file} exists, and is not this lab's earlier output; give another {option}")


def keep_earlier(file: Path, earlier: bytes | None) -> Path | None:
    """Keeps what a file held before it was written again, if that differs: the teacher may have edited grades in it."""
    if earlier is None or earlier == file.read_bytes():
        return None
    names = (file.with_stem(f"{file.stem}-earlier-{number}") for number in itertools.count(1))
    write_bytes(kept := next(name for name in names if not name.exists()), earlier)
    return kept


def _has_only_our_columns(option: str, earlier: str, lab: Lab, gradebook: Gradebook) -> bool:
    """A teacher may have added a column of their own marks, or the file may be another lab's."""
    header, *rows = csv.reader(earlier.splitlines()[:2])
    if option == "--gradebook":
        return tuple(header) == gradebook.header
    if option != "--out":
        return True
    checks = examine(lab, None, Work(), lab.timeout_s, threading.Event())["checks"]
    ours = reports.table_header([check["name"] for check in checks])
    return header == ours[: len(header)] and all(row[1:2] == [lab.name] for row in rows)

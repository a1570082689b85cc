"""The files that grading writes. They are checked before any work is done, so that no other file is lost."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

from zcube.teaching.grading import reports
from zcube.teaching.grading.gradebook import Gradebook
from zcube.teaching.lab import Lab
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import make_directory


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
        resolved = [file.resolve() for file in (*self.files, *([roster] if roster else []))]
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
                earlier = file.read_text("utf-8", errors="replace") if file.exists() else ""
            except OSError as error:
                raise InputError(f"{file}: {error.strerror}; give another {option}") from error
            if earlier and not (earlier.startswith(start) and _has_only_our_columns(option, earlier, lab, gradebook)):
                raise InputError(f"{file} exists, and is not this lab's earlier output; give another {option}")


def _has_only_our_columns(option: str, earlier: str, lab: Lab, gradebook: Gradebook) -> bool:
    """A teacher may have added a column of their own marks, or the file may be another lab's."""
    header, *rows = csv.reader(earlier.splitlines()[:2])
    if option == "--gradebook":
        return tuple(header) == gradebook.header
    return option != "--out" or (header[-1] in ("hints", "notes") and all(row[1:2] == [lab.name] for row in rows))

"""Remembers each graded submission until a class is finished, so that grading can resume after an interruption."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from zcube.teaching.grading.examination import Examined
from zcube.teaching.grading.work import Work
from zcube.teaching.lab import Lab
from zcube.testbed.io.output import write_text
from zcube.version import version


class Journal:
    """A result is used again only if the lab, the variant, the files and the testbed are all the same."""

    def __init__(self, grades: Path | None, lab: Lab, timeout_s: float) -> None:
        """The journal is a hidden file beside `grades`. Without that, nothing is stored."""
        self._file = grades and grades.with_name(f".{grades.name}.unfinished")
        self._conditions = (version(), lab.digest, timeout_s)
        self.results: dict[str, Examined] = {}
        if self._file:
            with suppress(OSError, ValueError, TypeError):
                self.results = dict(json.loads(self._file.read_bytes()))

    def key(self, seed: str | None, work: Work) -> str:
        described = (self._conditions, seed, sorted(work.files.items()), work.missing)
        return hashlib.sha256(ascii(described).encode()).hexdigest()

    def add(self, key: str, result: Examined) -> None:
        self.results[key] = result
        if self._file:
            write_text(self._file, json.dumps(self.results))

    def remove(self) -> None:
        if self._file:
            self._file.unlink(missing_ok=True)

"""A lab, which is a folder. docs/own-labs.md describes its files."""

import hashlib
import random
import runpy
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import jinja2
from pydantic import Field

from zcube.teaching.students import Student
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import make_directory, write_bytes, write_text
from zcube.testbed.io.settings import Count
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.wording import listed
from zcube.testbed.io.yamlfile import MAX_CHARACTERS, SettingsFile, read_settings
from zcube.testbed.plugins.users_code import users_code

SETTINGS, HANDOUT, CHECKS, VARIANT = "lab.yaml", "README.md", "checks.py", "variant.py"
TEMPLATE_SUFFIX = ".j2"

_TEMPLATES = jinja2.Environment(
    undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["listed"] = lambda items: listed(list(map(str, items)))
_TEMPLATES.filters["gpus"] = lambda numbers: [f"g{number}" for number in numbers]


class LabSettings(SettingsFile):
    name: Annotated[str, Field(pattern=r"^\w[\w-]{0,39}$")]
    title: str
    hand_in: Annotated[tuple[Annotated[str, Field(pattern=r"^\w[\w .-]*$")], ...], Field(min_length=1)]
    real_packets: bool = False
    timeout_s: Count | None = None


@dataclass(frozen=True)
class Lab:
    folder: Path
    settings: LabSettings
    # Scripts rely on the first five labs giving one point for each passed check, unless the work is a student's own.
    unweighted_when_shared: bool = False

    @classmethod
    def in_folder(cls, folder: Path, unweighted_when_shared: bool = False) -> "Lab":
        settings = read_settings(LabSettings, folder / SETTINGS, "a lab's settings")
        for name in (HANDOUT, CHECKS):
            if not (folder / name).is_file():
                raise InputError(f"{folder} has no {name}; `zcube lab new` makes a lab with every file that it needs")
        return cls(folder.absolute(), settings, unweighted_when_shared)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def hand_in(self) -> tuple[str, ...]:
        return self.settings.hand_in

    @property
    def timeout_s(self) -> int:
        return self.settings.timeout_s or (300 if self.settings.real_packets else 60)

    @cached_property
    def starter_names(self) -> set[str]:
        return {file.name.removesuffix(TEMPLATE_SUFFIX) for file in files_under(self.folder / "starter")} | {HANDOUT}

    @cached_property
    def digest(self) -> str:
        """It changes whenever a file of the lab does."""
        return hashlib.sha256(b"\0".join(file.read_bytes() for file in files_under(self.folder))).hexdigest()

    def seed(self, student: Student | None) -> str | None:
        """Everything that is needed to derive a variant. None stands for the shared one."""
        return hashlib.sha256(f"{student.code}/{self.name}".encode()).hexdigest() if student else None

    def variant(self, seed: str | None) -> Any:
        """What the lab's `variant` function returns for this seed, or None if every student gets the same lab."""
        if not (file := self.folder / VARIANT).exists():
            return None
        if not callable(derive := self._definitions.get("variant")):
            raise InputError(f"{file} must define the function variant(random)")
        if seed is None and "SHARED" in self._definitions:
            return self._definitions["SHARED"]
        with users_code(str(file)):
            return derive(random.Random(seed or "shared"))

    def write_starter(self, variant: Any, student: Student | None, folder: Path) -> None:
        self._write_part("starter", variant, student, folder)

    def write_handout(self, variant: Any, student: Student | None, folder: Path) -> None:
        """Writes the handout, and any files that the lab's `prepare` function makes."""
        write_text(folder / HANDOUT, _filled_in(self.folder / HANDOUT, variant, student))
        if prepare := self._definitions.get("prepare"):
            with users_code(str(self.folder / VARIANT)):
                prepare(variant, folder)

    def write_key(self, variant: Any, student: Student | None, folder: Path) -> None:
        if not files_under(self.folder / "key"):
            raise InputError(f"{self.folder} has no key; put the right answers in its folder key/")
        self._write_part("key", variant, student, folder)

    @cached_property
    def _definitions(self) -> dict[str, Any]:
        if not (file := self.folder / VARIANT).exists():
            return {}
        sys.path.append(str(self.folder))  # it may import the lab's other modules
        with users_code(str(file)):
            return runpy.run_path(str(file))

    def _write_part(self, part: str, variant: Any, student: Student | None, folder: Path) -> None:
        make_directory(folder)
        for file in files_under(self.folder / part):
            target = folder / file.relative_to(self.folder / part)
            make_directory(target.parent)
            if file.suffix == TEMPLATE_SUFFIX:
                write_text(target.with_suffix(""), _filled_in(file, variant, student))
            else:
                write_bytes(target, file.read_bytes())


def files_under(folder: Path) -> list[Path]:
    """Without hidden files and Python's caches."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in file.relative_to(folder).parts)
    )


def _filled_in(template: Path, variant: Any, student: Student | None) -> str:
    text = read_text(template, MAX_CHARACTERS, "a template")
    try:
        return _TEMPLATES.from_string(text).render(variant=variant, student=student and student.id)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{template}: line {error.lineno}: {error.message}") from error
    except Exception as error:
        raise InputError(f"{template} cannot be filled in: {error}") from error

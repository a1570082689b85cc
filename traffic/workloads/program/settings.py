"""The settings of workload `program`."""

import shlex
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Positive
from zcube.testbed.model.fabric import parse_gpu
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.plugins.trust import is_trusted
from zcube.traffic.workloads.base.settings import Case, WorkloadSettings
from zcube.traffic.workloads.program.workload import PYTHON, Program

MOST_RANKS = 512
FILE = "{file}"


class ProgramSettings(WorkloadSettings):
    file: Path | None = None
    command: tuple[str, ...] = ()
    gpus: tuple[str, ...] = ()  # in order of rank; all of them if none is named
    timeout_s: Annotated[Positive, Field(le=86_400)] = 120.0  # on the machine's clock

    @field_validator("command", mode="before")
    @classmethod
    def _words(cls, given: object) -> tuple[str, ...]:
        """Text is split as a shell would split it, but no shell runs it."""
        if isinstance(given, str):
            try:
                given = shlex.split(given)
            except ValueError as error:
                raise InputError(f"{str(error).lower()} in {given!r:.60}") from error
            if operator := next((word for word in given if word in ("|", "&&", "||", ";", "&", ">", ">>", "<")), None):
                raise InputError(f"no shell runs the command, so {operator} means nothing; write it as sh -c '…'")
        if not isinstance(given, list | tuple) or any(type(word) not in (str, int, float) for word in given):
            raise InputError("expected text or a list of words; put quotes round any such word as {file} or true")
        if any("\0" in str(word) for word in given):
            raise InputError("it has a NUL character")
        return tuple(map(str, given))

    @field_validator("gpus", mode="before")
    @classmethod
    def _names(cls, given: object) -> tuple[str, ...]:
        if isinstance(given, int) or (isinstance(given, str) and given.strip().isdecimal()):
            raise InputError("list the GPUs, like [g0, g8], or leave it out for all of them")
        listed = given if isinstance(given, list | tuple) else str(given).split(",")
        return tuple(str(name).strip() for name in listed)

    def check_can_share(self) -> None:
        raise InputError("a program sends its own bytes, which cannot be scaled as others' are; run it alone")

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        with located("gpus"):
            gpus = tuple(parse_gpu(name, cluster.gpus) for name in self.gpus) or tuple(range(cluster.gpus))
            if len(set(gpus)) < len(gpus):
                raise InputError("a GPU is named twice; each runs the program once")
            if len(gpus) > MOST_RANKS:
                raise InputError(f"a program runs on at most {MOST_RANKS} GPUs, not {len(gpus):,}; list fewer")
        return {ONLY_CASE: Case(Program(self._full_command(), gpus, self.timeout_s, is_trusted()))}

    def _full_command(self) -> tuple[str, ...]:
        names_file = any(FILE in word for word in self.command)
        if not self.file:
            if not self.command or names_file:
                raise InputError(f"give {'the `file`' if names_file else 'a `command`, or a Python `file`'} to run")
            return self.command
        if not self.file.is_file():
            raise InputError(f"{self.file}: no such file")
        if not names_file and (self.command or self.file.suffix != ".py"):
            raise InputError(f"say how to run {self.file.name}, with {FILE} for its path: command: 'bash {FILE}'")
        return tuple(word.replace(FILE, str(self.file.absolute())) for word in self.command or (PYTHON, FILE))

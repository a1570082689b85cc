"""What the labs' checks have in common."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from controllers.choices.user import users_code
from testbed.errors import InputError


class Wrong(Exception):
    """A check has failed. The message is the hint."""


class Lab(NamedTuple):
    name: str
    title: str
    files: tuple[str, ...]  # that a student hands in
    checks: dict[str, Callable[[], None]]  # each runs in the submission's folder
    needs_root: bool = False
    prepare: Callable[[Path], None] = lambda folder: None  # adds what is generated to the starter files


def require(holds: object, hint: str) -> None:
    if not holds:
        raise Wrong(hint)


def answered(value: Any, key: str) -> Any:
    require(value, f"answers.yaml: fill in {key}")
    return value


def call(file: str, function: str, *arguments: object) -> Any:
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    with users_code(file, __file__):
        names = runpy.run_path(file)
    require(callable(names.get(function)), f"{file} has no function {function}")
    with users_code(f"{function}({', '.join(map(repr, arguments))})", __file__):
        return names[function](*arguments)

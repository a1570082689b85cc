"""The types and helpers that the checks of all labs share."""

import itertools
import re
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.wording import counted
from zcube.testbed.io.yamlfile import MAX_CHARACTERS, parse_yaml
from zcube.testbed.plugins.users_code import users_code

HANDOUTS = Path(__file__).with_name("handouts")


class Wrong(Exception):
    """A check has failed. The message is the hint."""


class Lab(NamedTuple):
    name: str
    title: str
    files: tuple[str, ...]  # the files that a student hands in
    checks: dict[str, Callable[[], None]]  # by name; each check runs in the submission's folder
    needs_root: bool = False
    prepare: Callable[[Path], None] = lambda folder: None  # adds generated files to the starter files


def require(condition: object, hint: str) -> None:
    if not condition:
        raise Wrong(hint)


def answers(key: str, count: int | None = None) -> list[str]:
    """Returns one answer from answers.yaml, as a list in lower case.

    The student may write a list in YAML's way, or with commas or arrows between its items.
    """
    text = read_text(Path("answers.yaml"), MAX_CHARACTERS, "a file of answers")
    with located("answers.yaml"):
        given = parse_yaml(text)
    value = {name.lower(): answer for name, answer in given.items()}.get(key) if isinstance(given, dict) else None
    require(value, f"answers.yaml: fill in {key}")
    items = value if isinstance(value, list) else [value] if count == 1 else re.split("→|->|,", str(value))
    if count is not None and len(items) != count:
        raise Wrong(f"answers.yaml: {key} needs {counted(count, 'value')}, but you gave {len(items)}")
    return [" ".join(str(item).lower().split()) for item in items]


def call(file: str, function: str, *arguments: object) -> Any:
    """Runs a student's file, calls one of its functions, and returns the result."""
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    with users_code(file):
        names = runpy.run_path(file)
    require(callable(names.get(function)), f"{file} has no function {function}")
    with users_code(f"{function}({', '.join(map(repr, arguments))})"):
        result = names[function](*arguments)
        return list(itertools.islice(result, 10**5)) if isinstance(result, Iterator) else result

"""The fixture `submission`. Teachers' labs use it, so add methods, but never change one."""

import ast
import itertools
import math
import re
import signal
import sys
import traceback
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.numerals import NumberColumn
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.wording import counted
from zcube.testbed.io.yamlfile import MAX_CHARACTERS, parse_yaml
from zcube.testbed.plugins.users_code import users_code

ANSWERS = "answers.yaml"
CALL_LIMIT_S = 2  # of processor time, so a busy machine does not use it up

_WAIT_LIMIT_S = 10  # on the clock, for a statement outside the functions
_MAX_ITEMS = 10**5
_UNIT = re.compile(r"\s*(?!e[-+]?\d)(?:[^\W\d]|%).*")


class _OutOfTime(BaseException):
    """It is no Exception, so that a student's `except Exception` lets it pass."""


class Submission:
    """One student's files, under the names that the lab gave them."""

    def __init__(self, folder: Path, missing: Mapping[str, str], note: Callable[[str], None]) -> None:
        """`missing` says, for each file that is not there, why not."""
        self._folder, self._missing, self._note = folder, missing, note
        self._modules: dict[str, tuple[ModuleType, list[str]]] = {}
        self._endless: dict[str, str] = {}  # the error of each function that has run out of time

    def path(self, name: str) -> Path:
        """The file's path. The check fails if the file was not handed in."""
        if not (file := self._folder / name).is_file():
            raise InputError(self._missing.get(name, f"You did not hand in {name}."))
        return file

    def text(self, name: str) -> str:
        return read_text(self.path(name), MAX_CHARACTERS, "a file of answers")

    def answer(self, key: str) -> str:
        """One value from answers.yaml, in lower case."""
        return self.answers(key, 1)[0]

    def answers(self, key: str, count: int | None = None) -> list[str]:
        """A list from answers.yaml, in lower case. It may be a YAML list, or have commas or arrows between items."""
        # An input method may give full-width colons and commas, and an editor may indent with tabs.
        text = unicodedata.normalize("NFKC", self.text(ANSWERS)).expandtabs(2)
        with located(ANSWERS):
            given = parse_yaml(re.sub(r"(?m)^(\w+):(?=\S)", r"\1: ", text))
        value = (
            {name.lower(): value for name, value in given.items()}.get(key.lower()) if isinstance(given, dict) else None
        )
        if not value:
            raise InputError(f"You gave no answer for `{key}`. Write it in {ANSWERS}, after `{key}:`.")
        items = value if isinstance(value, list) else [value] if count == 1 else re.split("→|->|,", str(value))
        if count is not None and len(items) != count:
            raise InputError(f"You gave {counted(len(items), 'value')} for `{key}`, but it needs {count}.")
        return [" ".join(str(item).lower().split()) for item in items]

    def number(self, key: str) -> float:
        """One number from answers.yaml. A unit after it is ignored."""
        text = self.answer(key)
        value = NumberColumn(f"Your `{key}`", ",").read(_UNIT.sub("", text))
        if not math.isfinite(value):
            raise InputError(f"You gave {text!r:.40} for `{key}`, but it is not a number. Write it like 12.5.")
        return value

    def function(self, file: str, name: str) -> Callable[..., Any]:
        """A function of a Python file. If it raises or never ends, the check fails with the student's own line."""
        module, errors = self._modules.get(file) or self._modules.setdefault(file, self._load(file))
        if not callable(function := getattr(module, name, None)):
            raise InputError(f"Your {file} has no function `{name}`. {' '.join(errors[:1]) or 'Keep its name.'}")

        def call(*arguments: object) -> Any:
            if name in self._endless:
                raise InputError(self._endless[name])
            shown = ", ".join(repr(value) if isinstance(value, int | float | str) else "…" for value in arguments)
            try:
                with _time_limit(self._folder), users_code(f"Your {name}({shown})"):
                    result = function(*arguments)
                    return list(itertools.islice(result, _MAX_ITEMS)) if isinstance(result, Iterator) else result
            except _OutOfTime:
                self._endless[name] = (
                    f"Your {name}({shown}) was stopped after {CALL_LIMIT_S} s. Does it loop for ever? "
                    "Check the condition that ends each loop."
                )
                raise InputError(self._endless[name]) from None

        return call

    def _load(self, file: str) -> tuple[ModuleType, list[str]]:
        """Runs the file's statements one by one, so that a stray line of testing does not cost the functions."""
        path, source = str(self.path(file)), self.text(file)
        with users_code(f"Your {file}"):
            statements = ast.parse(source, path).body
        module, errors = ModuleType(f"submitted_{Path(file).stem}"), []
        module.__file__, sys.modules[module.__name__] = path, module
        future = [line for line in statements if isinstance(line, ast.ImportFrom) and line.module == "__future__"]
        for statement in statements:
            is_import = isinstance(statement, ast.Import | ast.ImportFrom)  # a large library may take long to load
            try:
                limit = nullcontext() if is_import else _time_limit(self._folder, _WAIT_LIMIT_S)
                with limit, users_code(file):
                    exec(compile(ast.Module([*future, statement], []), path, "exec"), vars(module))
            except _OutOfTime:
                errors.append(f"Line {statement.lineno} of {file} did not end, and was stopped.")
            except InputError as error:
                errors.append(f"{error}.")
        for text in errors[:3]:
            self._note(f"{text} That statement was skipped.")
        return module, errors


@contextmanager
def _time_limit(folder: Path, clock_s: float = 0) -> Iterator[None]:
    """Stops the code in `folder` after CALL_LIMIT_S of processor time, or after `clock_s` if that is given."""

    def stop(_: int, frame: FrameType | None) -> None:
        if any(Path(caller.f_code.co_filename).parent == folder for caller, _ in traceback.walk_stack(frame)):
            raise _OutOfTime

    if sys.platform == "win32":  # it has no such timers, so only the limit for the whole submission applies
        yield
        return
    timers = ((signal.SIGPROF, signal.ITIMER_PROF, CALL_LIMIT_S), (signal.SIGALRM, signal.ITIMER_REAL, clock_s))
    for number, timer, limit_s in timers:
        signal.signal(number, stop)
        signal.setitimer(timer, limit_s, 0.005)  # it repeats, because a bare `except:` may swallow the exception
    try:
        yield
    finally:
        for _, timer, _ in timers:
            signal.setitimer(timer, 0)

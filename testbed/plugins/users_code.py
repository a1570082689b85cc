"""Turns an exception in a user's code into an error message that shows the user's own line."""

import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from zcube.testbed.errors import InputError


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """`what` is the subject of the message. What the block prints goes to standard error, to keep --json clean."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(_describe(what, error)) from error


def _describe(what: str, error: BaseException) -> str:
    kind, message, place = type(error).__name__, str(error), _users_line(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno and error.filename[0] != "<":
        message, place = error.msg, (error.filename, error.lineno)
    if not place and isinstance(error, InputError):
        return f"{what}: {message}"
    if not place:
        return f"{what} raised {kind}: {message}"
    file, line = place
    code = linecache.getline(file, line).strip()
    shown = f" ({Path(file).name}:{line}: {code:.120})" if code else ""
    return f"{what} raised {kind} at line {line}: {message}{shown}"


def _users_line(error: BaseException) -> tuple[str, int] | None:
    """The last line that ran in the folder where the user's code was entered, and so not in a library."""
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("zcube.", "mininet."))
        and frame.f_code.co_filename[0] != "<"
    ]
    return next((found for found in reversed(lines) if Path(found[0]).parent == Path(lines[0][0]).parent), None)

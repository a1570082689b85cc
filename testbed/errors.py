"""Errors meant for the user: each message names the cause and what to do about it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ZCubeError(Exception):
    """The base class of the testbed's errors. The message names the cause, and says what to do."""

    exit_status = 3
    fluid_can = False  # whether the fluid engine could do what failed


class InputError(ZCubeError, ValueError):
    """A file, spec or option is wrong. A command exits with status 2 on this error."""

    exit_status = 2


class MachineError(ZCubeError):
    """This machine cannot do what was asked, or a run failed on it. A command exits with status 3 on this error."""


def suggest(word: object, known: Iterable[str]) -> str:
    """The second half of an "unknown X" message: it offers the nearest known word, or lists them all."""
    choices = list(known)
    nearest = get_close_matches(str(word).lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


@contextmanager
def fluid_could_do_it(could: bool = True) -> Iterator[None]:
    """Mark errors raised in the block as ones that the fluid engine would not have."""
    try:
        yield
    except ZCubeError as error:
        error.fluid_can = could
        raise


@contextmanager
def advising_fluid() -> Iterator[None]:
    """For commands that take `--engine fluid`: add that advice to the errors that it would cure."""
    try:
        yield
    except ZCubeError as error:
        if error.fluid_can:
            error.args = (f"{error}, or use --engine fluid",)
        raise


@contextmanager
def located(where: str) -> Iterator[None]:
    """Prefix input errors raised in the block with the file, line or key they concern."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error

"""A function that may be a user's. Every run gets a fresh copy, so that no run depends on those before it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from zcube.testbed.errors import InputError
from zcube.testbed.plugins.capture import source_of
from zcube.testbed.plugins.source_file import SourceFile
from zcube.testbed.plugins.users_code import users_code

AnyFunction = Callable[..., Any]


class Function(ABC):
    """It can be pickled, for the emulator's process and for workers."""

    @abstractmethod
    def load(self) -> AnyFunction:
        """The function, in its first state."""

    def source_file(self) -> SourceFile | None:
        """The file that results must hold to run it again, if there is one."""
        return None

    def guard(self, what: str) -> AbstractContextManager[None]:
        """Call the function inside this. `what` names it in errors."""
        return users_code(what)


@dataclass(frozen=True)
class BuiltInFunction(Function):
    function: AnyFunction

    def load(self) -> AnyFunction:
        return self.function

    def guard(self, what: str) -> AbstractContextManager[None]:
        return nullcontext()


@dataclass(frozen=True)
class PythonFunction(Function):
    """One that a script, a notebook or an installed package has given."""

    function: AnyFunction
    decorator: str = ""  # the expression that registered it, if any did

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def load(self) -> AnyFunction:
        copy: AnyFunction = cloudpickle.loads(self._pickled())
        return copy

    def source_file(self) -> SourceFile | None:
        if not (source := source_of(self.function)):
            return None
        if self.decorator:
            source = f"import zcube\n\n{source}\n\n{self.decorator}({self.name})\n"
        return SourceFile.of(Path(inspect.getfile(self.function)).with_name(f"{self.name}.py"), source.encode())

    def __reduce__(self) -> tuple[AnyFunction, tuple[bytes, str]]:
        return _unpickled, (self._pickled(), self.decorator)

    def _pickled(self) -> bytes:
        try:
            pickled: bytes = cloudpickle.dumps(self.function)
        except Exception as error:
            remedy = "put it in a plug-in's file" if self.decorator else "name it as FILE.py:FUNCTION"
            raise InputError(f"{self.name} cannot be copied to another process ({error}); {remedy} instead") from error
        return pickled


def _unpickled(pickled: bytes, decorator: str) -> PythonFunction:
    return PythonFunction(cloudpickle.loads(pickled), decorator)

"""Writes out a function that was given from Python as a file of its own, for a results folder to hold."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from enum import EnumType
from types import FunctionType
from typing import Any

_OUR_DECORATORS = ("topology", "policy", "scheduler", "workload")


def source_of(function: Callable[..., Any]) -> str | None:
    """A module that defines the function and all that it uses, or None if any of that has no source or literal."""
    if not inspect.isfunction(function):
        return None
    module = _Module(function)
    try:
        module.define(function.__name__, function)
    except (OSError, TypeError, ValueError, SyntaxError):
        return None
    return "\n\n".join(module.statements) + "\n"


class _Module:
    def __init__(self, function: FunctionType) -> None:
        self.statements: list[str] = []
        self._name, self._globals = function.__module__, function.__globals__
        self._defined: dict[str, object] = {}

    def define(self, name: str, value: Any) -> None:
        if name in self._defined:
            if self._defined[name] is not value:
                raise ValueError(f"{name} has two meanings")
            return
        self._defined[name] = value
        home, own_name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        if inspect.ismodule(value):
            statement = f"import {own_name}" if own_name == name else f"import {own_name} as {name}"
        elif home == self._name and own_name == name:
            statement = self._definition(value)
        elif home != self._name and getattr(sys.modules.get(home), own_name, None) is value is not None:
            statement = f"from {home} import {own_name} as {name}"
        elif _has_literal(value):
            statement = f"{name} = {value!r}"
        else:
            raise ValueError(f"{name} has no literal")
        self.statements.append(statement)

    def _definition(self, value: Any) -> str:
        """The source of a function or a class. What it uses is defined first."""
        (node,) = ast.parse(textwrap.dedent(inspect.getsource(value))).body
        if not isinstance(node, ast.FunctionDef | ast.ClassDef):
            raise ValueError("a lambda has no source of its own")
        node.decorator_list = [call for call in node.decorator_list if not _registers(call)]
        enclosed = inspect.getclosurevars(value).nonlocals if inspect.isfunction(value) else {}
        own = {*value.__code__.co_varnames, *value.__code__.co_cellvars} if inspect.isfunction(value) else set()
        if isinstance(node, ast.FunctionDef) and inspect.isfunction(value):
            _write_out_defaults(node.args, value)
        defaults = ast.walk(node.args) if isinstance(node, ast.FunctionDef) else ()
        used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - own
        used |= {part.id for part in defaults if isinstance(part, ast.Name)}
        for name in sorted(used):
            if name in enclosed or name in self._globals:
                self.define(name, enclosed[name] if name in enclosed else self._globals[name])
        return "\n".join([ast.unparse(node), *_attributes(value)])


def _write_out_defaults(arguments: ast.arguments, function: FunctionType) -> None:
    """A default such as `k=k` keeps the value that `k` had when the function was defined."""

    def written(expression: Any, value: object) -> Any:
        return expression and (ast.parse(repr(value), mode="eval").body if _has_literal(value) else expression)

    keyword_defaults = [(function.__kwdefaults__ or {}).get(argument.arg) for argument in arguments.kwonlyargs]
    if not hasattr(function, "__wrapped__"):
        arguments.defaults = list(map(written, arguments.defaults, function.__defaults__ or ()))
        arguments.kw_defaults = list(map(written, arguments.kw_defaults, keyword_defaults))


def _attributes(owner: Any) -> Iterator[str]:
    """Statements that give a class or a function its present attributes, which the program may have changed."""
    for name, value in () if isinstance(owner, EnumType) else vars(owner).items():
        if name.startswith("__") or callable(value) or hasattr(value, "__get__"):
            continue
        if _has_literal(value):
            yield f"{owner.__name__}.{name} = {value!r}"
        elif not name.startswith("_"):
            raise ValueError(f"{name} has no literal")


def _has_literal(value: object) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False


def _registers(decorator: ast.expr) -> bool:
    return isinstance(decorator, ast.Call) and ast.unparse(decorator.func).rpartition(".")[2] in _OUR_DECORATORS

"""Turns the parameters of a plug-in's function into settings that a scenario or a spec can give."""

import inspect
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import Field, PydanticUserError, create_model

from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import Integer, Number, Settings
from zcube.testbed.plugins.functions import AnyFunction

S = TypeVar("S", bound=Settings)

_STRICTER: dict[object, object] = {int: Integer, float: Number}
_AnyValue = Annotated[Integer | Number | str | None, Field(union_mode="left_to_right")]


def settings_class(base: type[S], function: AnyFunction) -> type[S]:
    """A subclass of `base` with a setting for each of the function's parameters but the first."""
    fields: dict[str, Any] = {}
    hints = get_type_hints(function, include_extras=True) if inspect.isfunction(function) else {}
    for name, parameter in _parameters(function).items():
        if name in base.model_fields or hasattr(base, name) or name[0] == "_" or name in fields:
            raise InputError(f"the testbed uses the name '{name}' itself; rename that parameter")
        default = ... if parameter.default is parameter.empty else parameter.default
        kind = hints.get(parameter.name) or _type_of(default)
        fields[name] = (_STRICTER.get(kind, kind), default)
    try:
        return create_model(base.__name__, __base__=base, **fields)
    except PydanticUserError as error:
        raise InputError("a setting must be a number, text, a bool, a Path, a Literal or a list of those") from error


def arguments(function: AnyFunction, settings: Settings) -> dict[str, Any]:
    """The values of the function's settings, by the names of its parameters."""
    return {parameter.name: getattr(settings, name) for name, parameter in _parameters(function).items()}


def _parameters(function: AnyFunction) -> dict[str, inspect.Parameter]:
    """By their names in lower case, as keys are."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise InputError("the function needs a first parameter, through which it reaches the testbed")
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {parameter.name.lower(): parameter for parameter in parameters[1:] if parameter.kind in named}


def _type_of(default: object) -> object:
    """For a parameter with no annotation. With no default either, text is read as a number if it is one."""
    if isinstance(default, Path):
        return Path
    if isinstance(default, list | tuple):
        return tuple[_AnyValue, ...]
    return type(default) if isinstance(default, bool | int | float | str) else _AnyValue

"""Turns the parameters of a plug-in's function into settings that a scenario or a spec can give."""

import copy
import inspect
import math
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import Field, StrictBool, TypeAdapter, ValidationError, create_model

from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import Integer, Number, Settings
from zcube.testbed.plugins.functions import AnyFunction

S = TypeVar("S", bound=Settings)

_STRICTER: dict[object, object] = {int: Integer, float: Number}
_AnyValue = Annotated[StrictBool | Integer | Number | str | None, Field(union_mode="left_to_right")]
_SCALARS = (bool, int, float, str)
_CONTAINERS = (list, tuple, dict, Sequence, Mapping)


def settings_class(base: type[S], function: AnyFunction) -> type[S]:
    """A subclass of `base` with a setting for each of the function's parameters but the first.

    One with no annotation, and a default that a scenario cannot hold, such as a function, is not a setting.
    """
    fields: dict[str, Any] = {}
    hints = get_type_hints(function, include_extras=True) if inspect.isfunction(function) else {}
    for name, parameter in _parameters(function).items():
        if name in base.model_fields or hasattr(base, name) or name[0] == "_" or name in fields:
            raise InputError(f"the testbed uses the name '{name}' itself; rename that parameter")
        if parameter.name in hints and not _can_be_stored(hints[parameter.name]):
            raise InputError(
                f"{name}: a setting must be a number, text, a bool, a Literal, a list or a dict of those, or one Path"
            )
        if kind := hints.get(parameter.name) or _type_of(parameter.default):
            fields[name] = _field(_STRICTER.get(kind, kind), parameter)
    return create_model(base.__name__, __base__=base, **fields)


def arguments(function: AnyFunction, settings: Settings) -> dict[str, Any]:
    """Copies of the settings' values, by the names of the function's parameters. None leaves one at its default."""
    values = {parameter.name: getattr(settings, name, None) for name, parameter in _parameters(function).items()}
    return {name: copy.deepcopy(value) for name, value in values.items() if value is not None}


def _field(kind: Any, parameter: inspect.Parameter) -> tuple[Any, object]:
    """The default is converted as a given value would be, so that a stored scenario gives the function the same."""
    default = parameter.default
    if default is parameter.empty:
        return kind, ...
    if default is None or (isinstance(default, float) and not math.isfinite(default)):
        return kind | None, None
    try:
        return kind, TypeAdapter(kind).validate_python(default)
    except ValidationError as error:
        raise InputError(f"the default of {parameter.name}, {default!r:.40}, does not suit its type") from error


def _can_be_stored(kind: object, may_be_file: bool = True) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _can_be_stored(inner[0], may_be_file)
    if origin is Literal:
        return all(type(value) in (*_SCALARS, NoneType) for value in inner)
    if origin in (Union, UnionType):
        return all(_can_be_stored(one, may_be_file) for one in inner)
    if origin in _CONTAINERS:
        return all(one is ... or _can_be_stored(one, may_be_file=False) for one in inner)
    return kind in (*_SCALARS, *_CONTAINERS, NoneType, Any) or (may_be_file and kind is Path)


def _parameters(function: AnyFunction) -> dict[str, inspect.Parameter]:
    """By their names in lower case, as keys are."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise InputError("the function needs a first parameter, through which it reaches the testbed")
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {parameter.name.lower(): parameter for parameter in parameters[1:] if parameter.kind in named}


def _type_of(default: object) -> Any:
    """For a parameter with no annotation. With no default either, text is read as a number if it is one."""
    if default is None or default is inspect.Parameter.empty:
        return _AnyValue
    if isinstance(default, Path):
        return Path
    if isinstance(default, dict):
        keys, values = _type_of_items(list(default)), _type_of_items(list(default.values()))
        return dict[keys, values]  # type: ignore[valid-type]
    if isinstance(default, list | tuple):
        items = _type_of_items(default)
        return list[items] if isinstance(default, list) else tuple[items, ...]  # type: ignore[valid-type]
    return None if isinstance(default, Enum) else next((kind for kind in _SCALARS if isinstance(default, kind)), None)


def _type_of_items(items: Sequence[object]) -> Any:
    alike = len(set(map(type, items))) == 1 and isinstance(items[0], str | list | tuple | dict)
    return _type_of(items[0]) if alike else _AnyValue

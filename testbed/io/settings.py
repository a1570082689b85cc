"""The base of every block of settings: frozen, strict about keys, and with one-line errors."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from zcube.testbed.errors import InputError, suggest
from zcube.testbed.io.units import check_unambiguous, format_rate, parse_rate, parse_size


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise InputError(f"expected a number, not {str(value).lower()}")
    return value


def _whole_number(value: object) -> object:
    if isinstance(value, str):
        check_unambiguous(value)  # pydantic would read 2.000 as 2
    return _not_boolean(value)


_rate_as_text = PlainSerializer(lambda rate_bps: format_rate(rate_bps, digits=15))
_AS_TEXT = WithJsonSchema({"type": "string"})

Rate = Annotated[float, BeforeValidator(parse_rate), _rate_as_text, _AS_TEXT]
RateInBitsOrBytes = Annotated[float, BeforeValidator(partial(parse_rate, bytes_allowed=True)), _rate_as_text, _AS_TEXT]
Size = Annotated[int, BeforeValidator(parse_size), WithJsonSchema({"type": ["number", "string"]})]
Integer = Annotated[int, BeforeValidator(_whole_number)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Natural = Annotated[int, Field(ge=0), BeforeValidator(_whole_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole_number)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        lowered: dict[str, object] = {}
        for key, value in given.items():
            name = str(key).lower()
            if name not in cls.model_fields:
                raise InputError(f"unknown key '{key}'; {suggest(key, cls.model_fields)}")
            if name in lowered:
                raise InputError(f"'{name}' is given twice; keep one")
            lowered[name] = value
        # A key with no value means the default.
        return {name: value for name, value in lowered.items() if value is not None}


S = TypeVar("S", bound=Settings)


def validate(kind: type[S], given: object) -> S:
    """Check `given` against a settings class, and report its first fault with the key that has it."""
    try:
        return kind.model_validate(given)
    except ValidationError as failure:
        fault = failure.errors()[0]
        if fault["type"] == "value_error":
            message = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            message = "is missing; add it"
        elif fault["type"] in ("model_type", "dict_type"):
            message = f"expected keys and values, not {fault['input']!r:.60}"
        else:
            message = f"{fault['msg'].removeprefix('Input ')} (got {fault['input']!r:.60})"
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        raise InputError(f"{key}: {message}" if key else message) from failure

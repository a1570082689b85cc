"""Works out which fields of a trace hold the time and the token counts, and the unit of the time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import field_validator

from zcube.testbed.errors import InputError
from zcube.testbed.io.csvfile import Columns, find_heading, normal
from zcube.testbed.io.settings import Settings

TimeUnit = Literal["s", "ms", "us", "ns", "min", "days"]
UNIT_S: dict[str, float] = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "days": 86_400}
DATES = "dates"

_SUFFIXES = {
    spelling: unit
    for unit, others in {
        "s": "sec secs seconds",
        "ms": "msec millis milliseconds",
        "us": "µs usec micros microseconds",
        "ns": "nsec nanos nanoseconds",
        "min": "mins minutes",
    }.items()
    for spelling in (unit, *others.split())
}
# The most reliable names come first: a column called `time` may be a latency, not an arrival time.
_TIMES = ("arrived_at", "arrival_timestamp", "arrival_time", "arrival", "timestamp", "created_at", "start_time", "time")
_KNOWN = {
    "time": (
        *("timestamp", "arrived_at", "arrival_timestamp", "arrival_s"),
        *(f"{name}_{suffix}" for name in _TIMES for suffix in ("", *_SUFFIXES)),
        "datetime",
    ),
    "input_tokens": (
        *("ContextTokens", "num_prefill_tokens", "input_length", "input_tokens", "Request tokens", "prompt_size"),
        *("prompt_tokens", "prompt_length", "prompt_len", "input_len", "isl"),
    ),
    "output_tokens": (
        *("output_tokens", "GeneratedTokens", "num_decode_tokens", "output_length", "Response tokens", "token_size"),
        *("completion_tokens", "completion_length", "output_len", "osl"),
    ),
}


class TraceColumns(Settings):
    """The column names and time unit that the user gives for a trace whose fields are not recognised."""

    time: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None
    time_unit: TimeUnit | None = None

    @field_validator("time_unit", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> str:
        return _SUFFIXES.get(str(given).lower(), str(given).lower())

    def wanted(self) -> Columns:
        return {name: (given,) if (given := getattr(self, name)) else known for name, known in _KNOWN.items()}

    def required(self) -> Columns:
        """Returns the accepted names of each required column. The first name is the one that errors suggest."""
        wanted = {name: known if len(known) == 1 else (name, *known) for name, known in self.wanted().items()}
        return {name: known for name, known in wanted.items() if name != "output_tokens" or self.output_tokens}


class Format(NamedTuple):
    name: str
    identifying_fields: tuple[str, ...]
    time_unit: str | None = None
    block_tokens: int | None = None
    logs_failures: bool = False  # whether a request with no output tokens is a failed one


FORMATS = (
    Format("Qwen Bailian", ("timestamp", "input_length", "chat_id", "turn"), "s", 16),
    Format("Mooncake", ("timestamp", "input_length"), "ms", 512),
    Format("Azure", ("TIMESTAMP", "ContextTokens")),
    Format("Vidur", ("arrived_at", "num_prefill_tokens"), "s"),
    Format("BurstGPT", ("Timestamp", "Request tokens", "Response tokens"), "s", logs_failures=True),
    Format("SplitwiseSim", ("arrival_timestamp", "prompt_size"), "s"),
    Format("named columns", ()),
)


@dataclass(frozen=True)
class Layout:
    format: Format
    fields: dict[str, str]  # from our name for each field to the file's name for it
    time_unit: str
    time_unit_source: str  # how the unit was found; "assumed" if nothing in the file gives it


def find_fields(headings: Sequence[str], given: TraceColumns) -> dict[str, str]:
    wanted = {**given.wanted(), "blocks": ("hash_ids",)}
    return {name: heading for name, known in wanted.items() if (heading := find_heading(headings, known)) is not None}


def recognise(headings: Sequence[str], given: TraceColumns, first_time: float | None, is_json: bool) -> Layout:
    """Returns a trace's layout. `first_time` is the time in the first row, or None if that is a date."""
    present = set(map(normal, headings))
    if not is_json and present.isdisjoint(("hashids", "chatid")):
        present.discard("inputlength")  # in a plain table, this name is too common to identify the format
    known = next(known for known in FORMATS if present.issuperset(map(normal, known.identifying_fields)))
    fields = find_fields(headings, given)
    if len(set(fields.values())) < len(fields):
        raise InputError("one column is named for two purposes; name a different column for each")
    if first_time is None:
        return Layout(known, fields, DATES, "UTC unless they name a zone")
    return Layout(known, fields, *_time_unit(known, fields["time"], given, first_time))


def _time_unit(known: Format, heading: str, given: TraceColumns, first_time: float) -> tuple[str, str]:
    if given.time_unit:
        return given.time_unit, "as you set it"
    last_word = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", heading.rstrip(" )]"))[-1].lower()
    if last_word in _SUFFIXES:
        return _SUFFIXES[last_word], "from the column's name"
    for unit in ("s", "ms", "us", "ns"):
        if 1.4e9 < first_time * UNIT_S[unit] < 2.5e9:  # 2014 to 2049
            return unit, "counted from 1970"
    if known.name == "Azure" and 41_000 < first_time < 55_000:
        return "days", "as a spreadsheet stores dates"
    return (known.time_unit, f"as {known.name} logs it") if known.time_unit else ("s", "assumed")

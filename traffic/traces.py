"""Request traces: Mooncake's JSON lines, and Azure's and Vidur's CSV. They are told apart by content."""

import heapq
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from dateutil import parser as dates

from testbed.errors import InputError, located
from testbed.textfile import open_lines
from traffic.tables import Row, read_rows

MAX_TOKENS = 100_000_000

_COLUMNS = {
    "time": ("timestamp", "arrived_at", "arrival_timestamp", "arrival_s"),
    "input_tokens": ("ContextTokens", "num_prefill_tokens", "input_length", "input_tokens"),
}
_BLANK = re.compile(r"\s*(#|//|$)")  # or a comment


class Request(NamedTuple):
    time_s: float
    input_tokens: int


def read_window(path: Path, skip: int, count: int) -> list[Request]:
    """`count` requests in order of arrival, after the first `skip`. Every row is checked; few are kept."""
    with open_lines(path) as lines:
        earliest = heapq.nsmallest(skip + count, _requests(lines), key=lambda request: request.time_s)
        if len(earliest) < skip + count:
            raise InputError(
                f"it has {len(earliest):,} requests, and {skip + count:,} are needed; "
                "lower workload.requests or workload.trace_skip"
            )
    return earliest[skip:]


def _requests(lines: Iterator[str]) -> Iterator[Request]:
    head = list(itertools.islice(lines, 50))
    first = next((text.lstrip() for text in head if not _BLANK.match(text)), "")
    lines = itertools.chain(head, lines)
    if first.startswith("["):
        raise InputError("this is a JSON array; a JSON trace has one object on each line")
    if first.startswith("{"):
        for number, text in enumerate(lines, 1):
            if not _BLANK.match(text):
                with located(f"line {number}"):
                    request = _from_json(number, text)
                yield request
    else:
        for row in read_rows(lines, _COLUMNS):
            with located(f"line {row.line}"):
                request = Request(_time_s(row), _tokens(row, "input_tokens"))
            yield request


def _from_json(number: int, text: str) -> Request:
    try:
        record = {key.lower(): value for key, value in json.loads(text).items()}
        row = Row(number, {key: str(record[key]).strip() for key in ("timestamp", "input_length")}, ",")
    except (ValueError, AttributeError, RecursionError):
        raise InputError("this is not a JSON object; a JSON trace has one on each line") from None
    except KeyError as missing:
        raise InputError(f"no {missing}; each request needs timestamp and input_length") from None
    return Request(row.number("timestamp") / 1000, _tokens(row, "input_length"))


def _tokens(row: Row, column: str) -> int:
    tokens = int(row.number(column, whole=True))
    if not 1 <= tokens <= MAX_TOKENS:
        raise InputError(f"{column} is {tokens}; a prompt has between 1 and {MAX_TOKENS:,} tokens")
    return tokens


def _time_s(row: Row) -> float:
    text = row.cells["time"]
    if not re.search(r":|\d[-/]\d", text):
        return row.number("time")
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _other_spelling(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _other_spelling(text: str) -> datetime:
    """A date that does not begin with its year is read day first and month first, and the two must agree."""
    orders = (False,) if text[:4].isdigit() else (False, True)
    readings: set[datetime] = set()
    if re.search(r"(?<![.,\d])\d{4}\b|\d\.\d\d?\.\d{4}\b", text):  # without a year, today's would be assumed
        with suppress(ValueError, OverflowError):
            readings = {dates.parse(text, dayfirst=order) for order in orders}
    if len(readings) != 1:
        fault = "could be day first or month first" if readings else "is not a date and time"
        raise InputError(f"the time {text!r:.50} {fault}; write it year first, like 2023-11-16 18:17:03.98")
    return readings.pop()

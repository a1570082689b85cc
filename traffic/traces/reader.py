"""Reads a trace's rows as requests, in the file's order.

A trace is either a table with named columns, or has one JSON object on each line.
"""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.csvfile import NoHeader, Row, Table, find_heading
from zcube.testbed.io.textfile import open_lines
from zcube.traffic.traces.dates import date_s, looks_like_date
from zcube.traffic.traces.layout import DATES, UNIT_S, Layout, TraceColumns, find_fields, recognise

MAX_TOKENS = 100_000_000

_HEAD_LINES = 50
_BLANK = re.compile(r"\s*(#|//|$)")  # a blank line or a comment
_COLUMN_ADVICE = "name others with workload.trace_columns, or with inspect's --column"


class Request(NamedTuple):
    time_s: float
    input_tokens: int
    output_tokens: int = 0
    blocks: tuple[int, ...] = ()  # for each block of the prompt, a hash of the prefix that ends with it


@dataclass(frozen=True)
class Trace:
    path: Path
    columns: TraceColumns = field(default_factory=TraceColumns)
    prompts_only: bool = False  # if true, outputs and blocks are not read, so errors in them are ignored


class OpenTrace(NamedTuple):
    layout: Layout
    requests: Iterator[Request | None]  # None stands for a request that the trace records as failed
    table: Table | None


@contextmanager
def open_trace(trace: Trace) -> Iterator[OpenTrace]:
    with open_lines(trace.path) as lines:
        head = list(itertools.islice(lines, _HEAD_LINES))
        first = next((text.lstrip() for text in head if not _BLANK.match(text)), "")
        if re.match(r"\[\s*($|[\[{\]])", first):
            raise InputError("this is a JSON array; a JSON trace has one object on each line")
        lines = itertools.chain(head, lines)
        table = None if first.startswith("{") else _table(lines, trace)
        headings, rows = _table_rows(table, trace) if table else _json_rows(lines, trace)
        if (row := next(rows, None)) is None:
            raise InputError("there are no requests under the header")
        with located(f"line {row.line}"):
            first_time = None if looks_like_date(row.cells["time"]) else row.number("time")
            layout = recognise(headings, trace.columns, first_time, is_json=not table)
        yield OpenTrace(layout, _requests(itertools.chain([row], rows), layout, trace.prompts_only), table)


def _table(lines: Iterator[str], trace: Trace) -> Table:
    try:
        return Table(lines, trace.columns.required())
    except NoHeader as error:
        raise InputError(f"{error}; {_COLUMN_ADVICE}") from error


def _table_rows(table: Table, trace: Trace) -> tuple[list[str], Iterator[Row]]:
    columns = {name: (heading,) for name, heading in find_fields(table.headings, trace.columns).items()}
    return table.headings, table.rows(columns, may_be_empty=("output_tokens", "blocks"))


def _json_rows(lines: Iterator[str], trace: Trace) -> tuple[list[str], Iterator[Row]]:
    records = ((number, _record(number, text)) for number, text in enumerate(lines, 1) if not _BLANK.match(text))
    head = list(itertools.islice(records, _HEAD_LINES))
    headings = list(dict.fromkeys(key for _, record in head for key in record))
    for known in trace.columns.required().values():
        if find_heading(headings, known) is None:
            raise InputError(f"line {head[0][0]}: no field {known[0]}; {_COLUMN_ADVICE}")
    fields = find_fields(headings, trace.columns)

    def cell(record: dict[str, Any], heading: str) -> str:
        value = record.get(heading if heading in record else find_heading(record, [heading]) or "")
        return "" if value is None else str(value).strip()

    def rows() -> Iterator[Row]:
        for number, record in itertools.chain(head, records):
            cells = {name: cell(record, heading) for name, heading in fields.items()}
            for name in ("time", "input_tokens"):
                if not cells[name]:
                    raise InputError(f"line {number}: no '{fields[name]}'; each request needs one")
            yield Row(number, cells, ",")

    return headings, rows()


def _record(number: int, text: str) -> dict[str, Any]:
    try:
        record = json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(f"line {number}: this is not a JSON object; a JSON trace has one on each line")
    return record


def _requests(rows: Iterator[Row], layout: Layout, prompts_only: bool) -> Iterator[Request | None]:
    unit_s = None if layout.time_unit == DATES else UNIT_S[layout.time_unit]
    has_outputs = "output_tokens" in layout.fields and (layout.format.logs_failures or not prompts_only)
    has_blocks = "blocks" in layout.fields and not prompts_only
    for row in rows:
        try:  # using `located` here would double the time that each row takes
            time_s = date_s(row.cells["time"]) if unit_s is None else row.number("time") * unit_s
            output = _tokens(row, "output_tokens", 0) if has_outputs else 0
            request = None
            if output or not layout.format.logs_failures:
                blocks = _prefixes(row.cells["blocks"]) if has_blocks else ()
                request = Request(time_s, _tokens(row, "input_tokens", 1), output, blocks)
        except InputError as error:
            raise InputError(f"line {row.line}: {error}") from error
        yield request


def _tokens(row: Row, column: str, least: int) -> int:
    if not row.cells[column]:
        raise InputError(f"{column} is empty; fill it in or remove the row")
    tokens = int(row.number(column, whole=True))
    if not least <= tokens <= MAX_TOKENS:
        raise InputError(f"{column} is {tokens}; it must be between {least} and {MAX_TOKENS:,}")
    return tokens


def _prefixes(text: str) -> tuple[int, ...]:
    """Returns a hash for each prefix of a prompt.

    An id may identify only its own block, so each id is hashed together with those before it.
    """
    ids = re.findall(r"[^\s\[\](),;'\"]+", text)
    numbers = (int.from_bytes(block.encode(errors="replace")) for block in ids)
    return tuple(itertools.accumulate(numbers, lambda prefix, block: hash((prefix, block))))

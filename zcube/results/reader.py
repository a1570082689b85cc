"""The one reader of a results folder. It upgrades earlier results, and refuses damaged ones with the cause.

What it returns has been checked, so a failure in code that uses it is that code's fault, not the user's.
"""

import csv
import itertools
import json
import os
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter, ValidationError

from zcube.results.rows import (
    LinkUseColumns,
    NodeRow,
    PauseRow,
    PortRow,
    QueueColumns,
    RateRow,
    RunRows,
    TransferRow,
    TransferTimes,
)
from zcube.results.summary import FabricResult, Summary
from zcube.results.upgrade import Document, check_format, upgrade
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.garbage import collector_paused
from zcube.testbed.io.swap import recover_before_reading
from zcube.testbed.model.workload import ONLY_WORKLOAD

_ADVICE = "these results have been changed or damaged, so run again"
_ROWS_AT_ONCE = 1024
_TRANSFER_COLUMNS = get_type_hints(TransferRow)


@dataclass(frozen=True)
class Results:
    summary: Summary
    rows: dict[str, dict[str, RunRows]]  # by the fabric's label, then by case


@collector_paused()
def read_results(folder: Path) -> Results:
    summary = read_summary(folder)
    rows = {label: _read_fabric(folder / label, fabric) for label, fabric in summary.fabrics.items()}
    check_tables(folder, summary)
    return Results(summary, rows)


def check_tables(folder: Path, summary: Summary, only: str | None = None) -> None:
    """Refuse tables that have been cut short: all of them, or `only` those of one name."""
    for name, count in summary.rows.items():
        if only in (None, name.rpartition("/")[2]):
            _check_whole(folder / name, count)


def read_summary(folder: Path) -> Summary:
    document = _read_document(folder)
    with located(str(folder / "summary.json")):
        try:
            upgrade(document)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"a key is missing or of the wrong type ({error!r:.80}); {_ADVICE}") from error
        try:
            return Summary.model_validate(document)
        except ValidationError as error:
            raise InputError(f"{_first_fault(error)}; {_ADVICE}") from error


def read_some_transfers(folder: Path, places: Mapping[str, Container[int]]) -> dict[str, list[TransferRow]]:
    """Whole rows of a fabric's transfers.csv: for each case, those at the given places among the case's rows."""
    found: dict[str, list[TransferRow]] = defaultdict(list)
    seen = Counter[str]()
    validate = _adapter(TransferRow).validate_python
    with _open_csv(folder / "transfers.csv") as table:
        header = list(table.fieldnames or ())
        case_column = header.index("case")
        # Only the chosen rows are made into dicts, since there may be millions.
        for cells in filter(None, table.reader):
            case = cells[case_column]
            if seen[case] in places.get(case, ()):
                row = dict(zip(header, cells, strict=False))
                found[case].append(validate({name: row[name] or None for name in TransferRow._fields if name in row}))
            seen[case] += 1
    return found


def stored_labels(folder: Path) -> list[str]:
    """The fabrics of earlier results, even if the rest is damaged."""
    return list(_read_document(folder)["fabrics"])


def _read_document(folder: Path) -> Document:
    recover_before_reading(folder)
    file = folder / "summary.json"
    with located(str(file)):
        try:
            document = json.loads(file.read_bytes())
        except OSError as error:
            is_sweep = (folder / "sweep.json").exists()
            advice = (
                "open sweep.html, or give one of its points/" if is_sweep else "give a folder that `zcube run` wrote"
            )
            raise InputError(f"{error.strerror}; {advice}") from error
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or "format" not in document or not isinstance(document.get("fabrics"), dict):
            raise InputError("this is not a summary that `zcube run` wrote, or it is damaged")
        check_format(document)
    return document


def _read_fabric(folder: Path, fabric: FabricResult) -> dict[str, RunRows]:
    transfers = _read_transfers(folder / "transfers.csv")
    ports, nodes = _read_rows(folder / "ports.csv", PortRow), _read_rows(folder / "nodes.csv", NodeRow)
    pauses = _read_rows(path, PauseRow) if (path := folder / "pauses.csv").exists() else None
    rates = _read_rows(path, RateRow) if (path := folder / "rates.csv").exists() else None
    queues = _read_queues(path) if (path := folder / "queues.csv").exists() else {}
    link_use = _read_link_use(path) if (path := folder / "link_use.csv").exists() else {}
    workloads = {
        name: _read_rows(path, file.row_type, name)
        for name, workload in fabric.workloads.items()
        if (analysis := workload.kind.analysis)
        and (file := analysis.csv_file)
        and (path := folder / file.name).exists()
    }
    found = {}
    for case, run in fabric.cases.items():
        found[case] = RunRows(
            transfers[case],
            ports[case],
            nodes[case],
            queues.get(case),
            None if pauses is None else pauses[case],
            {name: rows[case] for name, rows in workloads.items()},
            None if rates is None else rates[case],
            link_use.get(case),
        )
        if (count := len(transfers[case])) != (expected := run.transfers + run.nvlink_transfers):
            raise InputError(f"{folder / 'transfers.csv'}: case {case} has {count:,} of {expected:,} rows; {_ADVICE}")
        if not _is_a_fabric(found[case]):
            raise InputError(f"{folder}: ports.csv and nodes.csv do not describe one fabric in case {case}; {_ADVICE}")
    return found


def _check_whole(path: Path, expected: int) -> None:
    """Refuse a table that has lost rows, or the end of its last row."""
    with _open_csv(path) as table, path.open(encoding="utf-8-sig") as file:
        width, count, last_line = len(table.fieldnames or ()), -1, ""
        for line in file:  # none of our cells holds a line break
            if line != "\n":
                count, last_line = count + 1, line
        last = next(csv.reader([last_line]))
        if count != expected:
            raise InputError(f"it has {count:,} rows, and had {expected:,} when it was written; {_ADVICE}")
        if len(last) < width or (last[-1] and not _ends_in_newline(path)):
            raise InputError(f"it stops in the middle of its last line; {_ADVICE}")


def _ends_in_newline(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() in (b"\n", b"\r")


def _is_a_fabric(rows: RunRows) -> bool:
    """Whether the ports pair up into cables between the listed nodes, and their tiers agree with the nodes' roles."""
    roles = {row.node: row.role for row in rows.nodes}
    if not rows.ports or len(rows.ports) % 2 or roles.keys() != {row.node for row in rows.ports}:
        return False
    return all(
        (near.peer, near.tier == "nic", near.tier == "last-hop")
        == (far.node, roles[near.node] == "gpu", roles[far.node] == "gpu")
        for index, near in enumerate(rows.ports)
        for far in [rows.ports[index ^ 1]]
    )


def _read_rows(path: Path, row_type: Any, workload: str | None = None) -> dict[str, list[Any]]:
    """`row_type` is a NamedTuple. The rows come by case; with `workload`, only that workload's rows."""
    by_case: dict[str, list[Any]] = defaultdict(list)
    validate = _adapter(row_type).validate_python
    with _open_csv(path) as reader:
        for cells in reader:
            if workload in (None, cells.get("workload", ONLY_WORKLOAD)):
                row = validate({name: cells[name] or None for name in row_type._fields if name in cells})
                by_case[cells["case"]].append(row)
    return by_case


def _read_transfers(path: Path) -> dict[str, list[TransferTimes]]:
    """By case. There may be millions of rows, so they are checked by column, and each distinct value only once."""
    by_case: dict[str, list[TransferTimes]] = defaultdict(list)
    with _open_csv(path), path.open(encoding="utf-8-sig") as file:
        header = next(csv.reader(file))
        while lines := list(itertools.islice(file, _ROWS_AT_ONCE)):
            if not (columns := _transfer_columns(header, lines)):
                break
            times = map(TransferTimes._make, zip(*(columns[name] for name in TransferTimes._fields), strict=True))
            for case, same_case in itertools.groupby(columns["case"]):
                by_case[case] += itertools.islice(times, len(list(same_case)))
        else:
            return by_case
    by_case.clear()
    for case, whole_rows in _read_rows(path, TransferRow).items():  # slower, but it names a faulty line
        by_case[case] = [TransferTimes(row.completion_s, row.ideal_s, row.via, row.workload) for row in whole_rows]
    return by_case


def _transfer_columns(header: Sequence[str], lines: list[str]) -> dict[str, Iterable[Any]] | None:
    """The values in some lines of transfers.csv, by column. None if a cell is missing, wrong or quoted."""
    text = "".join(lines)
    if '"' in text or {line.count(",") for line in lines} != {len(header) - 1}:
        return None
    every_cell = text.removesuffix("\n").replace("\n", ",").split(",")
    cells = {name: every_cell[index :: len(header)] for index, name in enumerate(header)}
    columns: dict[str, Iterable[Any]] = {"workload": [ONLY_WORKLOAD] * len(lines)}
    for name, kind in _TRANSFER_COLUMNS.items():
        if name not in cells and name not in TransferRow._field_defaults:
            return None
        if name in cells and kind != str | None:
            texts = list(set(cells[name]))
            try:
                values = _adapter(list[kind]).validate_python([text or None for text in texts])  # type: ignore[valid-type]
            except ValidationError:
                return None
            columns[name] = map(dict(zip(texts, values, strict=True)).__getitem__, cells[name])
    return columns


def _read_queues(path: Path) -> dict[str, QueueColumns]:
    return {
        case: QueueColumns(columns.pop("time_s"), columns) for case, columns in _read_by_port(path, "time_s").items()
    }


def _read_link_use(path: Path) -> dict[str, LinkUseColumns]:
    return {
        case: LinkUseColumns(np.append(columns.pop("start_s")[:1], columns.pop("end_s")), columns)
        for case, columns in _read_by_port(path, "start_s", "end_s").items()
    }


def _read_by_port(path: Path, *times: str) -> dict[str, dict[str, NDArray[np.float64]]]:
    """The columns of a table that has times and then a column for each port, by case."""
    samples = defaultdict(list)
    validate = _adapter(list[float]).validate_python
    with _open_csv(path) as reader:
        names = [*times, *(name for name in reader.fieldnames or () if name not in ("case", *times))]
        for cells in reader:
            samples[cells["case"]].append(validate(list(map(cells.get, names))))
    return {case: dict(zip(names, np.array(rows).T, strict=True)) for case, rows in samples.items()}


@contextmanager
def _open_csv(path: Path) -> Iterator["csv.DictReader[str]"]:
    with located(str(path)):
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                reader = csv.DictReader(file)
                if "case" not in (reader.fieldnames or ()):
                    raise InputError(f"there is no column `case`; {_ADVICE}")
                yield reader
        except OSError as error:
            raise InputError(f"{error.strerror}; the report needs the whole results folder") from error
        except ValidationError as error:
            raise InputError(f"line {reader.line_num}: {_first_fault(error)}; {_ADVICE}") from error
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"this is not a CSV file in UTF-8; {_ADVICE}") from error


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    key, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message

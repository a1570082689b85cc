"""Recognises and describes a user's file: a trace, a model's config, flows or their sizes, a fabric or a scenario."""

import itertools
import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from zcube.planning.fabric_facts import fabric_facts
from zcube.runner.loading import load_runnable
from zcube.scenarios.loader import builtin_names
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.custom import Custom
from zcube.testbed.fabrics.shape import MAX_GPUS
from zcube.testbed.formats import cable_table
from zcube.testbed.formats.topologies import topology_reader
from zcube.testbed.io.csvfile import Columns, NoHeader, Table, find_heading
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.io.textfile import open_lines
from zcube.traffic.models.presets import PRESETS, load_model
from zcube.traffic.traces.documents import is_document
from zcube.traffic.traces.layout import TraceColumns
from zcube.traffic.traces.reader import Trace
from zcube.traffic.traces.rows import COLUMN_ADVICE
from zcube.traffic.traces.survey import survey
from zcube.traffic.workloads.common.size_distribution import (
    is_size_distribution,
    pairs_of_numbers,
    read_size_distribution,
)
from zcube.traffic.workloads.flows import settings as flows
from zcube.traffic.workloads.flows.formats import flow_reader

_HEAD_LINES = 200
_UNRECOGNISED = "it is not recognised as a trace, a model's config, a flow list, flow sizes, a topology or a scenario"
_MODEL_KEY = re.compile(r'"\s*(model_type|architectures|num_hidden_layers|n_layer|text_config)\s*"\s*:', re.IGNORECASE)


def inspect_file(source: str, columns: TraceColumns) -> dict[str, Any]:
    with collected_remarks(pass_on=False) as remarks:
        return _describe(source, columns) | {"remarks": remarks}


def _describe(source: str, columns: TraceColumns) -> dict[str, Any]:
    path = Path(source).expanduser()
    if source.lower() in PRESETS and not path.exists():
        return _describe_model(source.lower())
    if source in builtin_names() and not path.is_file():
        return _describe_scenario(source)
    if (path / "config.json").is_file():
        return _describe_model(str(path.absolute()))
    if path.exists() and not path.is_file():
        raise InputError(f"{source}: this is a folder or a pipe; give a file, or a model's folder with a config.json")
    if is_document(path):
        return _describe_trace_or_refuse(path, columns)
    with open_lines(path) as lines:
        head = list(itertools.islice((text for text in lines if not re.match(r"\s*(#\s|//|$)", text)), _HEAD_LINES))
        if not head:
            raise InputError("it is empty")
    if _has_header(head, columns.required()) and not head[0].lstrip().startswith("{"):
        return _describe_trace(Trace(path, columns))
    if re.search(r"""(^|[{,])\s*["']?fabrics["']?\s*:""", "".join(head)[:100_000], re.IGNORECASE | re.MULTILINE):
        return _describe_scenario(source)
    if _is_config(head, columns):
        if _is_other_json(head):
            raise InputError(
                f"{path}: {_UNRECOGNISED}. A model's config has a model_type, and a trace has input_tokens; "
                f"{COLUMN_ADVICE}"
            )
        return _describe_model(str(path.absolute()))
    if is_size_distribution(head):
        return _describe_sizes(path)
    if _has_header(head, {name: flows.COLUMNS[name] for name in ("src", "dst")}) or flow_reader(head):
        return _describe_flows(path)
    if _has_header(head, cable_table.ENDS) or topology_reader("".join(head)):
        return _describe_topology(path)
    if pairs_of_numbers(head):  # the reader says what is wrong with them as sizes
        return _describe_sizes(path)
    return _describe_trace_or_refuse(path, columns)


def _describe_trace_or_refuse(path: Path, columns: TraceColumns) -> dict[str, Any]:
    """Describes a file that is of no other kind."""
    try:
        return _describe_trace(Trace(path, columns))
    except InputError as error:
        if not isinstance(error.__cause__, NoHeader):
            raise
        raise InputError(f"{path}: {_UNRECOGNISED}. If it is a trace: {error.__cause__}") from error


def _has_header(head: list[str], columns: Columns) -> bool:
    with suppress(InputError):
        return bool(Table(iter(head), columns))
    return False


def _is_config(head: list[str], columns: TraceColumns) -> bool:
    """Whether the file looks like a model's config: a single JSON object that is not a trace's request."""
    if not head[0].lstrip().startswith("{"):
        return False
    try:
        first = json.loads(head[0])
    except (ValueError, RecursionError):
        return len(head) == 1 or not head[1].startswith("{")
    return len(head) == 1 and find_heading(first, columns.wanted()["input_tokens"]) is None


def _is_other_json(head: list[str]) -> bool:
    """Whether the lines are a whole JSON object that has none of a model's keys."""
    text = "".join(head)
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict) and not _MODEL_KEY.search(text)
    return False


def _describe_topology(path: Path) -> dict[str, Any]:
    return {"kind": "fabric", **fabric_facts(Custom(type="custom", file=path).build())}


def _describe_model(name: str) -> dict[str, Any]:
    model = load_model(name)
    return {
        "kind": "model",
        "architecture": model.architecture,
        "layers": model.layers,
        "cache_layers": model.cache_layers,
        "shape": model.shape,
        "kv_heads": model.kv_heads,
        "kv_bytes_per_token": model.cache[16].token_bytes,
        "kv_bytes_per_token_8_bits": model.cache[8].token_bytes,
        "indexer_layers": model.indexer_layers,
        "window_layers": model.window_layers,
        "window_tokens": model.cache[16].window_tokens,
        "window_bytes_per_token": model.cache[16].window_token_bytes,
        "state_layers": model.state_layers,
        "state": model.state_name,
        "state_bytes_per_request": model.cache[16].state_bytes,
    }


def _describe_trace(trace: Trace) -> dict[str, Any]:
    surveyed = survey(trace)
    layout, span_s = surveyed.layout, round(float(surveyed.times_s[-1] - surveyed.times_s[0]), 6)
    return {
        "kind": "trace",
        "trace_format": layout.format.name,
        "fields": layout.fields,
        "time_unit": layout.time_unit,
        "time_unit_source": layout.time_unit_source,
        "requests": len(surveyed.times_s),
        "failed_requests": surveyed.failed,
        "commented_rows": surveyed.commented,
        "span_s": None if layout.time_unit is None else span_s,
        "requests_per_s": len(surveyed.times_s) / span_s if span_s else None,
        "in_order": surveyed.in_order,
        "tick_s": surveyed.tick_s,
        "input_tokens": _distribution(surveyed.inputs),
        "output_tokens": _distribution(surveyed.outputs) if "output_tokens" in layout.fields else None,
        "block_tokens": surveyed.block_tokens,
        "repeated_prefix_share": surveyed.repeated_share,
        "repeats_counted_in": surveyed.repeats_counted,
    }


def _describe_flows(path: Path) -> dict[str, Any]:
    listed = flows.read_flows(path, MAX_GPUS)
    return {
        "kind": "flows",
        "transfers": len(listed),
        "span_s": listed[-1][0] - listed[0][0],
        "gpus_needed": 1 + max(max(transfer.src, transfer.dst) for _, transfer in listed),
        "total_bytes": sum(transfer.size_bytes for _, transfer in listed),
        "bytes": _distribution(Counter(transfer.size_bytes for _, transfer in listed)),
    }


def _describe_sizes(path: Path) -> dict[str, Any]:
    sizes = read_size_distribution(path)
    least, p50, p90, p99, most = sizes.quantiles([0, 0.5, 0.9, 0.99, 1]).tolist()
    spread = {"min": least, "mean": sizes.mean_bytes, "p50": p50, "p90": p90, "p99": p99, "max": most}
    return {"kind": "sizes", "points": len(sizes.shares), "bytes": spread}


def _describe_scenario(source: str) -> dict[str, Any]:
    return {"kind": "scenario", "resolved": load_runnable(source).as_yaml()}


def _distribution(counts: Counter[int]) -> dict[str, float]:
    """Return the minimum, mean, percentiles and maximum, given how often each value occurs."""
    values = np.array(sorted(counts))
    cumulative = np.cumsum([counts[value] for value in values.tolist()])

    def quantile(share: float) -> int:
        """Uses the nearest rank, so the result is a value that occurs."""
        return int(values[np.searchsorted(cumulative, share * cumulative[-1])])

    mean = sum(value * count for value, count in counts.items()) / counts.total()
    return {"min": quantile(0), "mean": mean, **{f"p{n}": quantile(n / 100) for n in (50, 90, 99)}, "max": quantile(1)}

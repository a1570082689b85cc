"""The measured columns of sweep.csv: those that every run has, and those that its workloads bring.

With several workloads, each also has its own columns, named WORKLOAD.COLUMN.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from zcube.results.summary import RunResult, Summary, WorkloadResult
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, suggest
from zcube.traffic.workloads.registry import WORKLOADS, workload_type
from zcube.traffic.workloads.scripted.recorded import Recorded

_RECORDED = "recorded."

# Each column, and the dotted path of its value in a run's block of summary.json.
_RUN_COLUMNS = {
    **{name: name for name in ("transfers", "completed", "slowdown", "drops")},
    **{f"completion_{name}_s": f"completion_s.{name}" for name in ("mean", "p50", "p99", "max")},
    "ideal_mean_s": "ideal_s.mean",
    **{f"slowdown_{name}": f"flow_slowdown.{name}" for name in ("p50", "p95", "p99")},
    "pauses": "pfc.pauses",
    **{name: name for name in ("peak_queue_bytes", "cnps")},
}
# Those that each of several workloads has too. The others belong to ports, not to a workload.
_OF_PORTS = ("drops", "pauses", "peak_queue_bytes", "cnps")
_TRANSFER_COLUMNS = {name: path for name, path in _RUN_COLUMNS.items() if name not in _OF_PORTS}


def known_columns(scenario: Scenario) -> list[str]:
    """Return every column that `--metric` may name."""
    columns = [*_RUN_COLUMNS, *(column for kind in WORKLOADS.built_in for column in _workload_columns(kind))]
    if len(workloads := scenario.named_workloads()) > 1:
        for name, settings in workloads.items():
            columns += [f"{name}.{column}" for column in (*_TRANSFER_COLUMNS, *_workload_columns(settings.type))]
    return list(dict.fromkeys(columns))


def check_metrics(metrics: Sequence[str], columns: Sequence[str]) -> None:
    """What a plug-in's workload records is known only once it has run."""
    for metric in metrics:
        if metric not in columns and _RECORDED not in metric:
            raise InputError(f"unknown metric '{metric}'; {suggest(metric, columns)}")


def recorded_columns(summary: Summary) -> list[str]:
    """The columns of what plug-ins' workloads have recorded in these results."""
    return [
        f"{name}.{column}" if len(run.workloads) > 1 else column
        for fabric in summary.fabrics.values()
        for run in fabric.cases.values()
        for name, workload in run.workloads.items()
        for column in _recorded(workload)
    ]


def default_columns(scenario: Scenario) -> list[str]:
    """Return the columns that are plotted if `--metric` is not given."""

    def defaults(kind: str) -> Sequence[str]:
        return workload_type(kind).default_sweep_columns

    if scenario.workload:
        return list(defaults(scenario.workload.type))
    workloads = scenario.named_workloads()
    prefixes = {name: f"{name}." if len(workloads) > 1 else "" for name in workloads}
    return [prefixes[name] + column for name, settings in workloads.items() for column in defaults(settings.type)]


def column_values(summary: Summary, label: str, run: RunResult) -> dict[str, Any]:
    """Return one run's value for each column.

    If two workloads have the same column, the name without a prefix holds the earlier workload's value.
    """
    values = _pick(run.as_dict(), _RUN_COLUMNS)
    for name, workload in run.workloads.items():
        block, analysis = workload.as_dict(), workload.kind.analysis
        if analysis and summary.typed_study:
            block["study"] = analysis.study_values(summary.typed_study, label)
        found = _pick(block, _TRANSFER_COLUMNS | dict(_workload_columns(workload.type))) | _recorded(workload)
        values = found | values | {f"{name}.{column}": value for column, value in found.items()}
    return values


def _recorded(workload: WorkloadResult) -> dict[str, float]:
    metrics = workload.metrics
    return (
        {_RECORDED + name: value for name, value in metrics.recorded.items()} if isinstance(metrics, Recorded) else {}
    )


def _workload_columns(kind: str) -> Mapping[str, str]:
    analysis = workload_type(kind).analysis
    return analysis.sweep_columns() if analysis else {}


def _pick(block: Any, columns: Mapping[str, str]) -> dict[str, Any]:
    """Look up each column's dotted path in the block. A path that is missing gives None."""
    return {
        column: reduce(lambda inner, key: (inner or {}).get(key), path.split("."), block)
        for column, path in columns.items()
    }

"""A sweep's results as one row for each point, case and fabric, and as curves over the seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from statistics import fmean
from typing import Any

from zcube.studies.sweeps.points import Point
from zcube.testbed.statistics.summaries import sample_interval

Row = dict[str, Any]

METRICS = {  # each column, and where a case's figures have it
    **{name: name for name in ("transfers", "completed", "slowdown", "drops")},
    **{f"completion_{name}_s": f"completion_s.{name}" for name in ("mean", "p50", "p99", "max")},
    "ideal_mean_s": "ideal_s.mean",
    "pauses": "pfc.pauses",
    **{f"ttft_{name}_s": f"ttft_s.{name}" for name in ("mean", "p50", "p99")},
    **{
        f"ttft_{name}_s": f"ttft_parts_s.{name}"
        for name in ("queue", "compute", "unavoidable_network", "avoidable_network")
    },
    "tpot_mean_s": "tpot_s.mean",
    **{name: name for name in ("tokens_per_s_per_gpu", "goodput_tokens_per_s_per_gpu", "requests_per_s")},
    **{name: name for name in ("input_tokens_per_s_per_gpu", "slo_attainment", "decode_memory_waiting")},
    **{f"prefill_{name}": f"prefill_time.{name}" for name in ("computing", "held_by_network", "held_by_decode")},
    "queue_growing": "queue_growing",
    "collective_s": "collective.time_s",
    "bus_bytes_per_s": "collective.bus_bytes_per_s",
    **{f"study_{name}": f"study.{name}" for name in ("batch", "usd_per_gpu", "tokens_per_s_per_usd")},
    "decode_step_s": "moe.time_s",
    **{name: f"moe.{name}" for name in ("dispatch_s", "combine_s")},
}
DEFAULT_METRICS = {
    "serving": ("ttft_mean_s", "ttft_p99_s", "tokens_per_s_per_gpu", "goodput_tokens_per_s_per_gpu"),
    "collective": ("collective_s", "bus_bytes_per_s"),
    "moe": ("decode_step_s", "dispatch_s"),
    None: ("completion_mean_s", "completion_p99_s"),
}


def rows_of(point: Point, summary: dict[str, Any]) -> Iterator[Row]:
    for label, fabric in summary["fabrics"].items():
        tightest = next((row for row in (summary.get("study") or {}).get("rows", ()) if row["fabric"] == label), None)
        for case, figures in fabric["cases"].items():
            yield {
                **point.settings,
                "seed": summary["seed"],
                "engine": summary["engine"],
                "case": case,
                "fabric": label,
                "verdict": figures["fidelity"]["verdict"],
                **{name: _find(figures | {"study": tightest}, path) for name, path in METRICS.items()},
                "folder": f"points/{point.name}",
            }


def curves(rows: Sequence[Row], keys: Sequence[str], metrics: Sequence[str]) -> list[Row]:
    """The mean over the seeds, with its 95% interval. A seed without a figure leaves the mean without one."""
    groups: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        groups[*(row[key] for key in keys), row["case"], row["fabric"]].append(row)
    points = []
    for (*values, case, label), same in groups.items():
        point = {"settings": dict(zip(keys, values, strict=True)), "case": case, "fabric": label, "seeds": len(same)}
        point["degraded"] = sum(row["verdict"] == "degraded" for row in same)
        point["overloaded"] = sum(bool(row["queue_growing"]) for row in same)
        for metric in metrics:
            seen = [row[metric] for row in same]
            point[metric] = None if None in seen else {"mean": fmean(seen), "ci95": sample_interval(seen)}
        points.append(point)
    return points


def remarks(rows: Sequence[Row], keys: Sequence[str], metrics: Sequence[str]) -> Iterator[str]:
    """On a sweep that cannot be showing what was meant."""
    for metric in metrics if rows else ():
        if all(row[metric] is None for row in rows):
            yield f"No run has a figure for {metric}."
    for key in keys:
        others = [name for name in (*keys, "seed", "case", "fabric") if name != key]
        settings = {tuple(row[name] for name in others) for row in rows}
        if len(rows) > len(settings) == len({tuple(row[name] for name in (*others, *METRICS)) for row in rows}):
            yield f"{key} changed nothing; another setting may override it."


def _find(figures: dict[str, Any], path: str) -> Any:
    found: Any = figures
    return reduce(lambda block, key: (block or {}).get(key), path.split("."), found)

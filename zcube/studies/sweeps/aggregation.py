"""Turns a sweep's results into the rows of sweep.csv, and into curves that are averaged over the seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from zcube.reports.comparison import run_warnings
from zcube.results.summary import Summary
from zcube.studies.sweeps.columns import column_values
from zcube.studies.sweeps.points import Point
from zcube.testbed.statistics.summaries import sample_interval

Row = dict[str, Any]

OVERLOADED = "overloaded?"  # a key of each row that is not a column of sweep.csv


def rows_of(point: Point, summary: Summary, columns: Sequence[str]) -> Iterator[Row]:
    """Yield one row for each fabric and case of the point."""
    for label, fabric in summary.fabrics.items():
        for case, run in fabric.cases.items():
            values = column_values(summary, label, run)
            yield {
                **point.settings,
                "seed": summary.seed,
                "engine": summary.engine,
                "case": case,
                "fabric": label,
                "verdict": run.fidelity.verdict,
                **{name: values.get(name) for name in columns},
                "folder": point.folder,
                OVERLOADED: any(
                    analysis.overloaded(workload.metrics)
                    for workload in run.workloads.values()
                    if (analysis := workload.kind.analysis) and workload.metrics
                ),
            }


def curves(rows: Sequence[Row], keys: Sequence[str], metrics: Sequence[str]) -> list[Row]:
    """Return each metric's mean over the seeds, with its 95% interval. It is None if any seed has no value."""
    groups: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        groups[*(row[key] for key in keys), row["case"], row["fabric"]].append(row)
    points = []
    for (*values, case, label), seed_rows in groups.items():
        point = {
            "settings": dict(zip(keys, values, strict=True)),
            "case": case,
            "fabric": label,
            "seeds": len(seed_rows),
        }
        point["degraded"] = sum(row["verdict"] == "degraded" for row in seed_rows)
        point["overloaded"] = sum(row[OVERLOADED] for row in seed_rows)
        for metric in metrics:
            samples = [row[metric] for row in seed_rows]
            point[metric] = None if None in samples else {"mean": fmean(samples), "ci95": sample_interval(samples)}
        points.append(point)
    return points


def remarks(rows: Sequence[Row], keys: Sequence[str], metrics: Sequence[str], columns: Sequence[str]) -> Iterator[str]:
    """Warnings for a metric that no run has, and for a varied setting that had no effect."""
    for metric in metrics if rows else ():
        if all(row[metric] is None for row in rows):
            yield f"No run has a value for {metric}."
    for key in keys:
        others = [name for name in (*keys, "seed", "case", "fabric") if name != key]
        settings = {tuple(row[name] for name in others) for row in rows}
        results = {tuple(row[name] for name in (*others, *columns)) for row in rows}
        # Rows that differ only in this key all have the same results.
        if len(rows) > len(settings) and len(results) == len(settings):
            yield f"{key} changed nothing; another setting may override it."


def warnings(done: Sequence[tuple[Point, Summary]]) -> list[Row]:
    """Every run's warnings, each once, with the points that have it."""
    points: dict[str, list[Row]] = defaultdict(list)
    for point, summary in done:
        for text in run_warnings(summary):
            points[text].append({"point": str(point), "folder": point.folder})
    return [{"text": text, "points": found} for text, found in points.items()]

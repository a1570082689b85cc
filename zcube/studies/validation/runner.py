"""Predicts every row of a table, and sums up the errors."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from zcube.progress import Progress
from zcube.studies.validation.prediction import Prediction, job_of, predict, scenario_of
from zcube.studies.validation.table import METRICS, Benchmark, read_benchmarks
from zcube.studies.workers import Workers, local_workers
from zcube.testbed.errors import located
from zcube.testbed.io.text_table import TextTable, time_cell
from zcube.testbed.io.wording import percent, signed, significant
from zcube.testbed.model.job import Job
from zcube.testbed.statistics.summaries import percentile

METRIC_NAMES = dict(zip(METRICS, ("TTFT", "TPOT", "Tokens/s/GPU"), strict=True))


def run_validation(file: Path, overrides: Mapping[str, object], jobs: int, progress: Progress) -> dict[str, Any]:
    benchmarks = read_benchmarks(file)
    with local_workers(min(jobs, len(benchmarks))) as workers:
        predictions = predict_all(benchmarks, file, [overrides] * len(benchmarks), workers, progress)
    rows = list(map(_row, benchmarks, predictions))
    return {"file": str(file), "engine": "fluid", "rows": rows, "errors": summarise(rows)}


def predict_all(
    benchmarks: Sequence[Benchmark],
    file: Path,
    overrides: Sequence[Mapping[str, object]],
    workers: Workers,
    progress: Progress,
) -> list[Prediction]:
    """`overrides` are by row. Every row's settings are checked before the first is played."""
    scenarios = []
    for benchmark, changes in zip(benchmarks, overrides, strict=True):
        with located(f"{file}: line {benchmark.line}"):
            scenarios.append(scenario_of(benchmark, file.parent, changes))

    def tasks() -> Iterator[tuple[int, tuple[Benchmark, Job]]]:
        for index in sorted(range(len(benchmarks)), key=lambda index: -benchmarks[index].concurrency):
            with located(f"{file}: line {benchmarks[index].line}"):
                job = job_of(scenarios[index])
            yield index, (benchmarks[index], job)

    found: dict[int, Prediction] = {}
    progress.begin("validate", len(benchmarks), "row")
    try:
        for index, prediction in workers.each(predict, tasks()):
            found[index] = prediction
            progress.advance(len(found))
    finally:
        progress.end()
    return [found[index] for index in range(len(benchmarks))]


def relative_errors(benchmark: Benchmark, prediction: Prediction) -> dict[str, float | None]:
    pairs = ((name, prediction.values[name], benchmark.measured[name]) for name in METRICS)
    return {name: predicted / measured - 1 if predicted and measured else None for name, predicted, measured in pairs}


def summarise(rows: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, float | None]]:
    """For each metric: the median and the 90th percentile of the errors' sizes, and the median with their signs."""
    summary: dict[str, dict[str, float | None]] = {}
    for name in METRICS:
        errors = [row["error"][name] for row in rows if row["error"][name] is not None]
        sizes = [abs(error) for error in errors]
        summary[name] = {
            "rows": len(errors),
            "median": median(sizes) if errors else None,
            "p90": percentile(sizes, 90) if errors else None,
            "bias": median(errors) if errors else None,
        }
    return summary


def tables(result: Mapping[str, Any]) -> list[TextTable]:
    def cells(row: Mapping[str, Any]) -> Iterator[str]:
        for name in METRICS:
            yield (time_cell if name.endswith("t_s") else significant)(row["predicted"][name])
            yield "–" if row["error"][name] is None else signed(row["error"][name])

    headings = [text for name in METRIC_NAMES.values() for text in (name, "error")]
    errors = [
        (METRIC_NAMES[name], str(of["rows"]), percent(of["median"]), percent(of["p90"]), signed(of["bias"]))
        for name, of in result["errors"].items()
        if of["rows"]
    ]
    return [
        TextTable(("Predicted", *headings), [(row["id"], *cells(row)) for row in result["rows"]]),
        *([TextTable(("Error", "Rows", "Median", "P90", "Median, with sign"), errors)] if errors else []),
    ]


def _row(benchmark: Benchmark, prediction: Prediction) -> dict[str, Any]:
    return {
        "id": benchmark.id,
        "predicted": prediction.values,
        "measured": benchmark.measured,
        "error": relative_errors(benchmark, prediction),
        "statistic": benchmark.statistic,
        "compute": prediction.compute,
    }

"""Runs jobs on the roce engine for the benchmarks, in this process and without writing results."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from zcube.engines.engine import record_run
from zcube.engines.registry import find_engine
from zcube.results.run import Run
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.model.job import Job

# Each profile, and PFC with no congestion control, as a scenario's settings.
SET_UPS: dict[str, dict[str, object]] = {
    **{name: {"roce.profile": name, "congestion_control": "dcqcn"} for name in ("connectx", "paper", "hpcc", "simai")},
    "none": {"roce.profile": "hpcc", "congestion_control": "none"},
}


class Figures(NamedTuple):
    mean_s: float
    slowest_s: float
    peak_queue_bytes: float
    pauses: float


def job_of(scenario: str | Path, settings: Mapping[str, object]) -> Job:
    (job,) = by_label(make_jobs(load_scenario(scenario, settings))).values()
    return job


def flows_job(rows: Sequence[str], gpus: int, fabric: object, settings: Mapping[str, object]) -> Job:
    """`rows` are those of a flow list. Every GPU is a server of its own, and a transfer has one queue pair."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flows.csv").write_text("\n".join(["start_s,src,dst,bytes", *rows, ""]))
        workload = {"type": "flows", "file": Path(folder, "flows.csv"), "queue_pairs": 1}
        shape = {"cluster": {"gpus": gpus, "gpus_per_server": 1}, "fabrics": {"only": fabric}, "workload": workload}
        return job_of("incast", shape | dict(settings))


def timed(job: Job) -> tuple[Run, float]:
    """The run, and the CPU time that the engine took for it."""
    began = time.process_time()
    run = record_run(find_engine("roce"), job)
    return run, time.process_time() - began


def times_s(run: Run) -> list[float]:
    return [outcome.completion_s for outcome in run.outcomes if outcome.over_fabric and outcome.completion_s]


def mean_figures(runs: Sequence[Run]) -> Figures:
    return Figures(*map(fmean, zip(*map(_figures, runs), strict=True)))


def _figures(run: Run) -> Figures:
    assert run.counters
    assert run.counters.peak_queued_bytes is not None
    pauses = sum(pause.pauses for pause in run.pauses)
    return Figures(fmean(times_s(run)), max(times_s(run)), float(run.counters.peak_queued_bytes.max()), pauses)

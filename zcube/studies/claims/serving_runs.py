"""Runs serving scenarios on the fluid engine, each at most once, and compares their metrics."""

import json
import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from zcube.analysis.balance import imbalance
from zcube.analysis.measurement import Measurement
from zcube.progress import Progress
from zcube.results.run import Run
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.schema import Scenario
from zcube.studies.workers import Workers
from zcube.testbed.errors import InputError
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.io.settings import validate
from zcube.testbed.statistics.summaries import sample_interval
from zcube.traffic.workloads.serving.metrics import TokenMetrics, token_metrics
from zcube.traffic.workloads.serving.record import ServingRecord

Document = dict[str, Any]  # a scenario, as the mapping that its YAML file would hold
Metrics = dict[str, Any]  # of one run, by name

COMPARED_METRICS = ("throughput", "ttft_mean", "ttft_p99")


class ServingRuns:
    """Remembers the metrics of every scenario that it has run."""

    def __init__(self, workers: Workers, progress: Progress) -> None:
        self._workers = workers
        self._progress = progress
        self._cache: dict[str, Metrics] = {}

    def run(self, documents: Iterable[Document], title: str | None = None) -> None:
        """Run in parallel the scenarios that have not been run yet. With a `title`, show a progress bar."""
        keys = [key for key in dict.fromkeys(map(_key, documents)) if key not in self._cache]
        if title:
            self._progress.begin(title, len(keys), "runs")
        try:
            for number, (key, metrics) in enumerate(self._workers.each(_simulate, zip(keys, keys, strict=True)), 1):
                self._cache[key] = metrics
                if title:
                    self._progress.advance(number)
        finally:
            if title:
                self._progress.end()

    def metrics(self, documents: Sequence[Document]) -> list[Metrics]:
        self.run(documents)
        return [self._cache[_key(document)] for document in documents]

    def compare(self, before: Sequence[Document], after: Sequence[Document]) -> dict[str, Any]:
        self.run([*before, *after])
        return relative_changes(self.metrics(before), self.metrics(after))


def relative_changes(before: Sequence[Metrics], after: Sequence[Metrics]) -> dict[str, Any]:
    """Return each metric's relative change: the geometric mean over the seeds of after / before, minus one."""
    changes = {}
    for name in COMPARED_METRICS:
        log_ratios = [math.log(new[name] / old[name]) for old, new in zip(before, after, strict=True)]
        interval = sample_interval(log_ratios)
        changes[name] = {
            "before": fmean(metrics[name] for metrics in before),
            "after": fmean(metrics[name] for metrics in after),
            "change": math.expm1(fmean(log_ratios)),
            "ci95": list(map(math.expm1, interval)) if interval else None,
        }
    return changes


def compared_metrics(served: TokenMetrics) -> Metrics:
    values = (served.tokens_per_s_per_gpu, served.ttft_s.mean, served.ttft_s.p99)
    if not all(values) or not served.prefill_time:
        raise InputError("under these assumptions some requests are never served, so there is nothing to compare")
    return dict(zip(COMPARED_METRICS, values, strict=True)) | {"prefill_time": served.prefill_time.as_dict()}


def _key(document: Document) -> str:
    return json.dumps(document, sort_keys=True)


def _simulate(key: str) -> Metrics:
    (job,) = by_label(make_jobs(validate(Scenario, json.loads(key)))).values()
    prediction = simulate(job)
    (record,) = prediction.records.values()
    assert isinstance(record, ServingRecord)
    balance = imbalance(Measurement(Run(job, prediction.outcomes)))
    return compared_metrics(token_metrics(record)) | {"imbalance": balance.as_dict()}

"""Single serving runs, each made at most once, and the changes between them."""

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

Document = dict[str, Any]
Figures = dict[str, Any]

MEASURES = ("throughput", "ttft_mean", "ttft_p99")


class Trials:
    def __init__(self, workers: Workers, progress: Progress) -> None:
        self._workers = workers
        self._progress = progress
        self._known: dict[str, Figures] = {}

    def run(self, documents: Iterable[Document], title: str | None = None) -> None:
        """Side by side, so that asking for them afterwards takes no time."""
        keys = [key for key in dict.fromkeys(map(_key, documents)) if key not in self._known]
        if title:
            self._progress.begin(title, len(keys), "runs")
        try:
            for number, (key, figures) in enumerate(self._workers.each(_model, zip(keys, keys, strict=True)), 1):
                self._known[key] = figures
                if title:
                    self._progress.advance(number)
        finally:
            if title:
                self._progress.end()

    def figures(self, documents: Sequence[Document]) -> list[Figures]:
        self.run(documents)
        return [self._known[_key(document)] for document in documents]

    def change(self, before: Sequence[Document], after: Sequence[Document]) -> dict[str, Any]:
        self.run([*before, *after])
        return change(self.figures(before), self.figures(after))


def change(before: Sequence[Figures], after: Sequence[Figures]) -> dict[str, Any]:
    """Of each measure: relative, paired by seed, and averaged as ratios are."""
    changes = {}
    for name in MEASURES:
        by_seed = [math.log(new[name] / old[name]) for old, new in zip(before, after, strict=True)]
        changes[name] = {
            "before": fmean(figures[name] for figures in before),
            "after": fmean(figures[name] for figures in after),
            "change": math.expm1(fmean(by_seed)),
            "ci95": (interval := sample_interval(by_seed)) and list(map(math.expm1, interval)),
        }
    return changes


def measures(served: TokenMetrics) -> Figures:
    found = (served.tokens_per_s_per_gpu, served.ttft_s.mean, served.ttft_s.p99)
    if not all(found) or not served.prefill_time:
        raise InputError("under these assumptions some requests are never served, so there is nothing to compare")
    return dict(zip(MEASURES, found, strict=True)) | {"prefill_time": served.prefill_time.as_dict()}


def _key(document: Document) -> str:
    return json.dumps(document, sort_keys=True)


def _model(key: str) -> Figures:
    (job,) = by_label(make_jobs(validate(Scenario, json.loads(key)))).values()
    prediction = simulate(job)
    (record,) = prediction.records.values()
    assert isinstance(record, ServingRecord)
    balance = imbalance(Measurement(Run(job, prediction.outcomes)))
    return measures(token_metrics(record)) | {"imbalance": balance.as_dict()}

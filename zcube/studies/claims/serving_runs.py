"""Runs serving scenarios on the models, each at most once, and compares their metrics."""

import json
import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from zcube.analysis.balance import imbalance
from zcube.analysis.measurement import Measurement
from zcube.engines.engine import record_run
from zcube.engines.registry import find_engine
from zcube.progress import Progress
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.schema import Scenario
from zcube.studies.workers import Workers
from zcube.testbed.errors import InputError
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.io.settings import validate
from zcube.testbed.statistics.summaries import sample_interval
from zcube.traffic.workloads.serving.metrics import TokenMetrics, token_metrics
from zcube.traffic.workloads.serving.record import ServingRecord

Document = dict[str, Any]  # a scenario, as the mapping that its YAML file would hold
Metrics = dict[str, Any]  # of one run, by name

COMPARED_METRICS = ("throughput", "ttft_mean", "ttft_p99", "tpot_mean")
# The published changes: when the NICs go from 100 to 200 Gb/s, and when the cluster moves from a ROFT to a ZCube.
PUBLISHED_NIC_CAP = {"throughput": 0.19, "ttft_mean": -0.22}
PUBLISHED_MOVE = {"throughput": 0.15, "ttft_p99": -0.406}


class Comparison(NamedTuple):
    """The scenarios before and after a change. Each side has one scenario for each seed."""

    before: list[Document]
    after: list[Document]


class ServingRuns:
    """Remembers the metrics of every scenario that it has run."""

    def __init__(self, workers: Workers, progress: Progress) -> None:
        self._workers = workers
        self._progress = progress
        self._cache: dict[str, Metrics] = {}

    def run(self, documents: Iterable[Document], title: str | None = None) -> None:
        """Run in parallel the scenarios that have not been run yet. With a `title`, show a progress bar."""
        keys = [key for key in dict.fromkeys(map(_key, documents)) if key not in self._cache]
        title = title if keys else None
        if title:
            self._progress.begin(title, len(keys), "run")
        try:
            for number, (key, metrics) in enumerate(self._workers.each(_simulate, zip(keys, keys, strict=True)), 1):
                self._cache[key] = metrics
                if title:
                    self._progress.advance(number)
        finally:
            if title:
                self._progress.end()

    def run_all(self, comparisons: Iterable[Comparison], title: str) -> None:
        self.run((document for comparison in comparisons for side in comparison for document in side), title)

    def metrics(self, documents: Sequence[Document]) -> list[Metrics]:
        self.run(documents)
        return [self._cache[_key(document)] for document in documents]

    def compare(self, before: Sequence[Document], after: Sequence[Document]) -> dict[str, Any]:
        self.run([*before, *after])
        return relative_changes(self.metrics(before), self.metrics(after)) | {
            "clients": after[0]["workload"]["clients"]
        }


def relative_changes(before: Sequence[Metrics], after: Sequence[Metrics]) -> dict[str, Any]:
    """Return each metric's relative change: the geometric mean over the seeds of after / before, minus one.

    All its values are None if a run has none, as throughput has none without a steady state.
    """
    changes: dict[str, Any] = {}
    for name in COMPARED_METRICS:
        if not all(metrics[name] for metrics in (*before, *after)):
            changes[name] = dict.fromkeys(("before", "after", "change", "ci95"))
            continue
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
    values = (served.tokens_per_s_per_gpu, served.ttft_s.mean, served.ttft_s.p99, served.tpot_s.mean)
    if not served.ttft_s.mean or not served.prefill_time:
        raise InputError("under these assumptions some requests are never served, so there is nothing to compare")
    return dict(zip(COMPARED_METRICS, values, strict=True)) | {"prefill_time": served.prefill_time.as_dict()}


def _key(document: Document) -> str:
    return json.dumps(document, sort_keys=True)


def _simulate(key: str) -> Metrics:
    scenario = validate(Scenario, json.loads(key))
    with collected_remarks(pass_on=False):  # a condition may have no effect on some set-ups, which is no mistake
        (job,) = by_label(make_jobs(scenario)).values()
    run = record_run(find_engine(scenario.engine), job)
    (record,) = run.records.values()
    assert isinstance(record, ServingRecord)
    served = token_metrics(record)
    return compared_metrics(served) | {
        "imbalance": imbalance(Measurement(run)).as_dict(),
        "time_lost": _time_lost(record, served),
        "pause_frames": sum(pause.pauses for pause in run.pauses),
    }


def _time_lost(record: ServingRecord, served: TokenMetrics) -> dict[str, float]:
    """Shares of the time of prefill, of decode, and of a request, that go to the fabric."""
    assert served.prefill_time
    assert served.expert_delay_s
    computes_s, waits_s = [], []
    for request in record.measured:
        computed_s = request.computed_s or 0.0
        computes_s.append(computed_s - (request.started_s or 0.0))
        waits_s.append((request.first_token_s or 0.0) - max(computed_s, request.reserved_s or 0.0))
    return {
        "prefill_held_by_network": served.prefill_time.held_by_network,
        "prefill_exchanges": served.prefill_time.computing * served.expert_delay_s.ttft / fmean(computes_s),
        "decode_exchanges": served.expert_delay_s.tpot / (served.tpot_s.mean or 1),
        "cache_wait": fmean(waits_s) / (served.latency_s or 1),
    }

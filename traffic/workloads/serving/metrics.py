"""The metrics that `serving` adds to summary.json. All of them leave out the warm-up requests."""

from statistics import fmean

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.statistics.summaries import Durations, DurationsWithInterval, describe, describe_with_interval
from zcube.traffic.workloads.base.analysis import WorkloadRun
from zcube.traffic.workloads.serving.hardware import Slo
from zcube.traffic.workloads.serving.record import ServingRecord
from zcube.traffic.workloads.serving.requests import (
    TtftParts,
    decode_wait_s,
    latency_s,
    met_slo,
    tpot_s,
    ttft_parts,
    ttft_s,
)
from zcube.traffic.workloads.serving.throughput import NO_THROUGHPUT, Throughput, throughput


class TokenMetrics(Throughput):
    """The metrics that can be computed from the record alone, without a replay on an ideal fabric."""

    requests: int
    warm_up_requests: int
    failed_requests: int
    clients: int | None
    ttft_s: DurationsWithInterval
    tpot_s: Durations  # time per output token
    latency_s: float | None
    decode_wait_s: float | None
    offered_tokens_per_s_per_gpu: float | None
    slo: Slo
    slo_attainment: float | None


class MeanTtftParts(ResultModel):
    """The mean of each of the `TtftParts`."""

    queue: float
    compute: float
    unavoidable_network: float
    avoidable_network: float


class ServingMetrics(TokenMetrics):
    ttft_parts_s: MeanTtftParts | None
    queue_growing: bool


def serving_metrics(run: WorkloadRun[ServingRecord]) -> ServingMetrics:
    record, by_request = run.record, ttft_parts(run)
    parts = [by_request[request.id] for request in record.measured if request.id in by_request]
    means_s = {name: fmean(values) for name, values in zip(TtftParts._fields, zip(*parts, strict=True), strict=False)}
    return ServingMetrics(
        **dict(token_metrics(record)),
        ttft_parts_s=MeanTtftParts(**means_s) if parts else None,
        queue_growing=_queue_growing(parts, record),
    )


def token_metrics(record: ServingRecord) -> TokenMetrics:
    measured = record.measured
    ended = all(request.failed or request.last_token_s is not None for request in record.requests)
    return TokenMetrics(
        requests=len(measured),
        warm_up_requests=record.warm_up,
        failed_requests=sum(request.failed for request in measured),
        clients=record.clients,
        ttft_s=describe_with_interval([ttft_s(request) for request in measured]),
        tpot_s=describe([time_s for request in measured if (time_s := tpot_s(request)) is not None]),
        latency_s=describe([latency_s(request) for request in measured]).mean,
        decode_wait_s=describe([decode_wait_s(request) for request in measured]).mean,
        offered_tokens_per_s_per_gpu=_offered_tokens_per_s_per_gpu(record),
        slo=record.slo,
        slo_attainment=fmean(met_slo(request, record.slo) for request in measured) if ended else None,
        **dict(throughput(record) if ended else NO_THROUGHPUT),
    )


def _offered_tokens_per_s_per_gpu(record: ServingRecord) -> float | None:
    """Return the throughput that would be needed to keep up with the arrivals."""
    span_s = record.requests[-1].prompt.arrival_s
    tokens = sum(request.prompt.output_tokens for request in record.requests[1:])
    return tokens / span_s / record.gpus if span_s else None


def _queue_growing(parts: list[TtftParts], record: ServingRecord) -> bool:
    """Whether the last requests waited far longer than the first, and for over 5% of the span of arrivals."""
    if record.clients or len(parts) < 8:
        return False
    eighth = len(parts) // 8
    waits_s = [sum(request) - request.compute for request in parts]
    first_s, last_s = fmean(waits_s[: 2 * eighth]), fmean(waits_s[-eighth:])
    compute_s = fmean(request.compute for request in parts)
    return last_s > max(2 * first_s, 2 * compute_s, 0.05 * record.requests[-1].prompt.arrival_s)

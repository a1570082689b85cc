"""What summary.json adds for `serving`. The warm-up is left out of all of it."""

from statistics import fmean
from typing import Any

from zcube.analysis.measurement import Measurement
from zcube.testbed.statistics.summaries import describe, describe_with_interval
from zcube.traffic.workloads.serving.log import ServingLog
from zcube.traffic.workloads.serving.requests import (
    Parts,
    decode_wait_s,
    latency_s,
    log_of,
    met_slo,
    tpot_s,
    ttft_parts,
    ttft_s,
)
from zcube.traffic.workloads.serving.throughput import RATES, throughput


def serving_figures(measurement: Measurement) -> dict[str, Any]:
    if not (log := log_of(measurement)):
        return {}
    by_request = ttft_parts(measurement, log)
    parts = [by_request[request.id] for request in log.requests[log.warm_up :] if request.id in by_request]
    means_s = dict(zip(Parts._fields, map(fmean, zip(*parts, strict=True)), strict=True)) if parts else None
    return token_figures(log) | {"ttft_parts_s": means_s, "queue_growing": _growing(parts, log)}


def token_figures(log: ServingLog) -> dict[str, Any]:
    """Those that need no replay on an ideal fabric."""
    measured = log.requests[log.warm_up :]
    ended = all(request.failed or request.last_token_s is not None for request in log.requests)
    return {
        "requests": len(measured),
        "warm_up_requests": log.warm_up,
        "failed_requests": sum(request.failed for request in measured),
        "clients": log.clients,
        "ttft_s": describe_with_interval([ttft_s(request) for request in measured]),
        "tpot_s": describe([time_s for request in measured if (time_s := tpot_s(request)) is not None]),
        "latency_s": describe([latency_s(request) for request in measured])["mean"],
        "decode_wait_s": describe([decode_wait_s(request) for request in measured])["mean"],
        "offered_tokens_per_s_per_gpu": _offered(log),
        "slo": log.slo.model_dump(),
        "slo_attainment": fmean(met_slo(request, log) for request in measured) if ended else None,
        **(throughput(log) if ended else dict.fromkeys(RATES)),
    }


def _offered(log: ServingLog) -> float | None:
    """Output tokens a second for each GPU, as the arrivals ask for them."""
    span_s = log.requests[-1].prompt.arrival_s
    return sum(request.prompt.output_tokens for request in log.requests[1:]) / span_s / log.gpus if span_s else None


def _growing(parts: list[Parts], log: ServingLog) -> bool:
    """Whether the last requests waited far longer than the first, for a good part of the time that arrivals took."""
    size = len(parts) // 8 or 1
    if log.clients or len(parts) < 8:
        return False
    first_s, last_s = (fmean(sum(own) - own.compute for own in some) for some in (parts[: 2 * size], parts[-size:]))
    compute_s = fmean(own.compute for own in parts)
    return last_s > max(2 * first_s, 2 * compute_s, 0.05 * log.requests[-1].prompt.arrival_s)

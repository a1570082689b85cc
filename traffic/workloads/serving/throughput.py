"""Rates, and how the GPUs spent their time, from when prefill takes up the first request that counts to the last.

What comes after that is left out too: with no new requests the cluster only drains, for as long as its longest answer.
"""

import itertools
import math
from typing import Any

from zcube.traffic.workloads.serving.log import ServingLog, Stall
from zcube.traffic.workloads.serving.requests import met_slo


def measured_span(log: ServingLog) -> tuple[float, float]:
    """Where no token comes before the last request is taken up, it runs to the last token."""
    begin_s, end_s = log.requests[log.warm_up].started_s or 0.0, log.requests[-1].started_s or 0.0
    if end_s <= max(begin_s, min(request.first_token_s or math.inf for request in log.requests)):
        end_s = max(request.last_token_s or request.computed_s or 0.0 for request in log.requests)
    return begin_s, end_s


def throughput(log: ServingLog) -> dict[str, Any]:
    """Of a run that got to its end."""
    begin_s, end_s = measured_span(log)
    span_s = end_s - begin_s

    def inside_s(start_s: float | None, stop_s: float | None) -> float:
        return 0.0 if start_s is None or stop_s is None else max(0.0, min(stop_s, end_s) - max(start_s, begin_s))

    tokens = good_tokens = inputs = begun = good = computing_s = waiting = holding = 0.0
    for request in log.requests:
        first_s, last_s, prompt = request.first_token_s, request.last_token_s, request.prompt
        computing_s += inside_s(request.started_s, request.computed_s)
        if first_s is None or last_s is None:
            continue
        counts = begin_s < first_s <= end_s
        made = float(counts and prompt.output_tokens > 0)
        if last_s > first_s:
            made += (prompt.output_tokens - 1) * inside_s(first_s, last_s) / (last_s - first_s)
        met = met_slo(request, log)
        tokens, good_tokens = tokens + made, good_tokens + met * made
        begun, good, inputs = begun + counts, good + (met and counts), inputs + counts * prompt.input_tokens
        waiting += prompt.input_tokens * inside_s(request.reserved_s, first_s)
        holding += prompt.input_tokens * inside_s(request.reserved_s, last_s)

    stalled_s = [0.0, 0.0]
    for stall, following in itertools.pairwise([*log.stalls, Stall(math.inf, 0, False)]):
        stalled_s[stall.decode_full] += stall.instances * inside_s(stall.time_s, following.time_s)
    shares = [time_s / (span_s * log.prefill_instances) for time_s in (computing_s, *stalled_s)]
    return {
        "measured_s": [begin_s, end_s],
        "tokens_per_s_per_gpu": tokens / span_s / log.gpus,
        "input_tokens_per_s_per_gpu": inputs / span_s / log.gpus,
        "requests_per_s": begun / span_s,
        "goodput_tokens_per_s_per_gpu": good_tokens / span_s / log.gpus,
        "goodput_requests_per_s": good / span_s,
        "prefill_time": dict(zip(PREFILL_STATES, [*shares, max(0.0, 1 - sum(shares))], strict=True)),
        "decode_memory_waiting": waiting / holding if holding else None,
    }


PREFILL_STATES = ("computing", "held_by_network", "held_by_decode", "idle")
RATES = (
    *("measured_s", "tokens_per_s_per_gpu", "input_tokens_per_s_per_gpu", "requests_per_s"),
    *("goodput_tokens_per_s_per_gpu", "goodput_requests_per_s", "prefill_time", "decode_memory_waiting"),
)

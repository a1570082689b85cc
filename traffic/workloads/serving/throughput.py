"""Token rates, and how the GPUs spent their time.

Both are measured from when prefill starts the first request after the warm-up until it starts the last request.
After that, the cluster only finishes the answers that it has begun. Counting that time would lower every rate.
"""

import itertools
import math

from zcube.testbed.io.result_model import ResultModel
from zcube.traffic.workloads.serving.record import ServingRecord, Stall
from zcube.traffic.workloads.serving.requests import met_slo


class PrefillTime(ResultModel):
    """Shares of the prefill instances' time."""

    computing: float
    held_by_network: float  # their memory was full of caches that were still being sent
    held_by_decode: float  # their memory was full because decode had no room
    idle: float


class Throughput(ResultModel):
    """Rates of tokens and requests. Goodput counts only the requests that met the SLO.

    Every field is None if the run stopped early.
    """

    measured_s: tuple[float, float] | None
    tokens_per_s_per_gpu: float | None
    input_tokens_per_s_per_gpu: float | None
    requests_per_s: float | None
    goodput_tokens_per_s_per_gpu: float | None
    goodput_requests_per_s: float | None
    prefill_time: PrefillTime | None
    decode_memory_waiting: float | None  # the share of decode's memory in use that waited for a cache


NO_THROUGHPUT = dict.fromkeys(Throughput.model_fields)


def throughput(record: ServingRecord) -> Throughput:
    """Measure the throughput of a run in which every request finished or failed."""
    begin_s, end_s = _measured_span(record)
    span_s = end_s - begin_s

    def inside_s(start_s: float | None, stop_s: float | None) -> float:
        """Return how much of an interval lies inside the measured span."""
        return 0.0 if start_s is None or stop_s is None else max(0.0, min(stop_s, end_s) - max(start_s, begin_s))

    tokens = good_tokens = input_tokens = requests = good_requests = computing_s = waiting_token_s = held_token_s = 0.0
    for request in record.requests:
        first_s, last_s, prompt = request.first_token_s, request.last_token_s, request.prompt
        computing_s += inside_s(request.started_s, request.computed_s)
        if first_s is None or last_s is None:
            continue
        began_inside, met = begin_s < first_s <= end_s, met_slo(request, record.slo)
        tokens_made = 1.0 if began_inside and prompt.output_tokens else 0.0
        if last_s > first_s:
            tokens_made += (prompt.output_tokens - 1) * inside_s(first_s, last_s) / (last_s - first_s)
        tokens += tokens_made
        if met:
            good_tokens += tokens_made
        if began_inside:
            requests += 1
            input_tokens += prompt.input_tokens
        if began_inside and met:
            good_requests += 1
        waiting_token_s += prompt.input_tokens * inside_s(request.reserved_s, first_s)
        held_token_s += prompt.input_tokens * inside_s(request.reserved_s, last_s)
    by_network_s = by_decode_s = 0.0
    for stall, following in itertools.pairwise([*record.stalls, Stall(math.inf, 0, False)]):
        stalled_s = stall.instances * inside_s(stall.time_s, following.time_s)
        if stall.decode_full:
            by_decode_s += stalled_s
        else:
            by_network_s += stalled_s
    shares = [time_s / (span_s * record.prefill_instances) for time_s in (computing_s, by_network_s, by_decode_s)]
    return Throughput(
        measured_s=(begin_s, end_s),
        tokens_per_s_per_gpu=tokens / span_s / record.gpus,
        input_tokens_per_s_per_gpu=input_tokens / span_s / record.gpus,
        requests_per_s=requests / span_s,
        goodput_tokens_per_s_per_gpu=good_tokens / span_s / record.gpus,
        goodput_requests_per_s=good_requests / span_s,
        prefill_time=PrefillTime(
            computing=shares[0], held_by_network=shares[1], held_by_decode=shares[2], idle=max(0.0, 1 - sum(shares))
        ),
        decode_memory_waiting=waiting_token_s / held_token_s if held_token_s else None,
    )


def _measured_span(record: ServingRecord) -> tuple[float, float]:
    """Return the start and the end of the measurement.

    If prefill starts the last request before any token is made, the span is extended to the last token.
    """
    begin_s, end_s = record.measured[0].started_s or 0.0, record.requests[-1].started_s or 0.0
    if end_s <= max(begin_s, min(request.first_token_s or math.inf for request in record.requests)):
        end_s = max(request.last_token_s or request.computed_s or 0.0 for request in record.requests)
    return begin_s, end_s

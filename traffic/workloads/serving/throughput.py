"""Token rates, and how the GPUs spent their time.

They are measured from when prefill takes up the first request after the warm-up until it takes up the last.
After that the cluster only drains, for as long as its longest answer, which would lower every rate.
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
    """All are None if the run did not get to its end. Goodput counts only the requests that met the SLO."""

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
    """The run must have got to its end."""
    begin_s, end_s = _measured_span(record)
    span_s = end_s - begin_s

    def inside_s(start_s: float | None, stop_s: float | None) -> float:
        return 0.0 if start_s is None or stop_s is None else max(0.0, min(stop_s, end_s) - max(start_s, begin_s))

    tokens = good_tokens = input_tokens = requests = good_requests = computing_s = waiting = holding = 0.0
    for request in record.requests:
        first_s, last_s, prompt = request.first_token_s, request.last_token_s, request.prompt
        computing_s += inside_s(request.started_s, request.computed_s)
        if first_s is None or last_s is None:
            continue
        began_inside, met = begin_s < first_s <= end_s, met_slo(request, record.slo)
        made = 1.0 if began_inside and prompt.output_tokens else 0.0
        if last_s > first_s:
            made += (prompt.output_tokens - 1) * inside_s(first_s, last_s) / (last_s - first_s)
        tokens += made
        if met:
            good_tokens += made
        if began_inside:
            requests += 1
            input_tokens += prompt.input_tokens
        if began_inside and met:
            good_requests += 1
        waiting += prompt.input_tokens * inside_s(request.reserved_s, first_s)
        holding += prompt.input_tokens * inside_s(request.reserved_s, last_s)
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
        decode_memory_waiting=waiting / holding if holding else None,
    )


def _measured_span(record: ServingRecord) -> tuple[float, float]:
    """If no token comes before the last request is taken up, the span runs on to the last token."""
    begin_s, end_s = record.measured[0].started_s or 0.0, record.requests[-1].started_s or 0.0
    if end_s <= max(begin_s, min(request.first_token_s or math.inf for request in record.requests)):
        end_s = max(request.last_token_s or request.computed_s or 0.0 for request in record.requests)
    return begin_s, end_s

"""Token rates, and how the GPUs spent their time."""

import itertools
import math

from zcube.testbed.io.result_model import ResultModel
from zcube.traffic.workloads.serving.record import PrefillState, ServingRecord
from zcube.traffic.workloads.serving.requests import met_slo
from zcube.traffic.workloads.serving.steady_state import Span


class PrefillTime(ResultModel):
    """Shares of the prefill instances' time."""

    computing: float
    held_by_network: float  # their memory was full of caches that were still being sent
    held_by_decode: float  # their memory was full because decode had no room
    idle: float


class Throughput(ResultModel):
    """Rates of tokens and requests. Goodput counts only the requests that met the SLO.

    Every field is None if the run stopped early, and the rates are None if it has no steady state.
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


def throughput(record: ServingRecord, span: Span) -> Throughput:
    """Measure the throughput of a run in which every request finished or failed."""
    begin_s, end_s, _ = span
    span_s = end_s - begin_s

    def inside_s(start_s: float | None, stop_s: float | None) -> float:
        """Return how much of an interval lies inside the measured span."""
        return 0.0 if start_s is None or stop_s is None else max(0.0, min(stop_s, end_s) - max(start_s, begin_s))

    tokens = good_tokens = input_tokens = requests = good_requests = waiting_token_s = held_token_s = 0.0
    for request in record.requests:
        first_s, last_s, prompt = request.first_token_s, request.last_token_s, request.prompt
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
        if request.transfers:
            waiting_token_s += prompt.input_tokens * inside_s(request.reserved_s, first_s)
        held_token_s += prompt.input_tokens * inside_s(request.reserved_s, last_s)
    computing_s = by_network_s = by_decode_s = 0.0
    for state, following in itertools.pairwise([*record.prefill_states, PrefillState(math.inf, 0, 0, False)]):
        lasted_s = inside_s(state.time_s, following.time_s)
        computing_s += state.computing * lasted_s
        if state.decode_full:
            by_decode_s += state.stalled * lasted_s
        else:
            by_network_s += state.stalled * lasted_s
    shares = [time_s / (span_s * record.prefill_instances) for time_s in (computing_s, by_network_s, by_decode_s)]

    def rate(count: float) -> float | None:
        return None if span.unsteady else count / span_s

    return Throughput(
        measured_s=(begin_s, end_s),
        tokens_per_s_per_gpu=rate(tokens / record.gpus),
        input_tokens_per_s_per_gpu=rate(input_tokens / record.gpus),
        requests_per_s=rate(requests),
        goodput_tokens_per_s_per_gpu=rate(good_tokens / record.gpus),
        goodput_requests_per_s=rate(good_requests),
        prefill_time=PrefillTime(
            computing=shares[0], held_by_network=shares[1], held_by_decode=shares[2], idle=max(0.0, 1 - sum(shares))
        ),
        decode_memory_waiting=waiting_token_s / held_token_s if held_token_s else None,
    )

"""Each request's time to first token (TTFT), and where it went."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zcube.analysis.measurement import Measurement
from zcube.traffic.workloads.serving.log import Served, ServingLog

HEADER = (
    "id,arrival_s,input_tokens,cached_tokens,output_tokens,prefill_gpu,decode_gpu,ttft_s,queue_s,compute_s,"
    "unavoidable_network_s,avoidable_network_s,decode_wait_s,tpot_s,latency_s,met_slo,warm_up,failed,"
    "first_transfer,transfers,case"
)


class Parts(NamedTuple):
    """They add up to TTFT. The network's are what compute did not hide."""

    queue: float  # for a prefill instance, and afterwards for a decode instance with room
    compute: float
    unavoidable_network: float
    avoidable_network: float


def log_of(measurement: Measurement) -> ServingLog | None:
    log = measurement.run.log
    return log if isinstance(log, ServingLog) else None


def ttft_s(request: Served) -> float | None:
    return _between(request.arrived_s, request.first_token_s)


def latency_s(request: Served) -> float | None:
    return _between(request.arrived_s, request.last_token_s)


def tpot_s(request: Served) -> float | None:
    """The mean time for each token after the first."""
    decoding_s, tokens = _between(request.first_token_s, request.last_token_s), request.prompt.output_tokens
    return decoding_s / (tokens - 1) if decoding_s is not None and tokens > 1 else None


def decode_wait_s(request: Served) -> float | None:
    waited_s = _between(request.computed_s, request.reserved_s)
    return waited_s and max(0.0, waited_s)


def met_slo(request: Served, log: ServingLog) -> bool:
    if request.last_token_s is None:
        return False
    return (ttft_s(request) or 0) <= log.slo.ttft_s and (tpot_s(request) or 0) <= log.slo.tpot_s


def ttft_parts(measurement: Measurement, log: ServingLog) -> dict[int, Parts]:
    """By request, for those that got a first token."""
    ideal_ends_s = {o.transfer.id: o.start_s + measurement.ideal_s[o.transfer.id] for o in measurement.run.outcomes}
    parts = {}
    for request in log.requests:
        if (total_s := ttft_s(request)) is not None:
            compute_s = _between(request.started_s, request.computed_s) or 0.0
            ready_s = max(request.computed_s or 0.0, request.reserved_s or 0.0)
            network_s = _between(ready_s, request.first_token_s) or 0.0
            ideal_s = max(ideal_ends_s[transfer] for transfer in request.transfers) - ready_s
            queue_s, avoidable_s = (round(s, 9) + 0.0 for s in (total_s - compute_s - network_s, network_s - ideal_s))
            parts[request.id] = Parts(queue_s, compute_s, ideal_s, avoidable_s)
    return parts


def rows(measurement: Measurement) -> Iterator[Sequence[object]]:
    log = log_of(measurement)
    assert log
    parts = ttft_parts(measurement, log)
    for request in log.requests:
        yield (
            request.id,
            request.arrived_s,
            *request.prompt[1:],
            *(None if gpu is None else f"g{gpu}" for gpu in (request.prefill_gpu, request.decode_gpu)),
            ttft_s(request),
            *parts.get(request.id, [None] * len(Parts._fields)),
            decode_wait_s(request),
            tpot_s(request),
            latency_s(request),
            *map(int, (met_slo(request, log), request.id < log.warm_up, request.failed)),
            request.transfers.start,
            len(request.transfers),
            measurement.case,
        )


def _between(earlier_s: float | None, later_s: float | None) -> float | None:
    return None if earlier_s is None or later_s is None else later_s - earlier_s

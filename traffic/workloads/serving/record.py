"""The record of a `serving` run: what happened to each request, and when prefill was stalled."""

from dataclasses import dataclass, field
from typing import NamedTuple

from zcube.traffic.workloads.serving.hardware import Slo


class Prompt(NamedTuple):
    arrival_s: float  # ignored if `clients` is set
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@dataclass(slots=True, eq=False)
class RequestRecord:
    """What happened to one request. Each time is None until the request reaches that stage."""

    id: int
    prompt: Prompt
    transfers: range  # the ids of the transfers that carry its cache
    prefill_gpu: int | None = None  # the first GPU of its prefill instance
    decode_gpu: int | None = None
    arrived_s: float | None = None
    started_s: float | None = None  # when prefill began
    computed_s: float | None = None  # when prefill ended
    reserved_s: float | None = None  # when a decode instance made room for it
    first_token_s: float | None = None
    last_token_s: float | None = None
    failed: bool = False


class Stall(NamedTuple):
    """From `time_s` until the next entry, this many prefill instances lack the memory for a waiting request."""

    time_s: float
    instances: int
    decode_full: bool  # True if decode has no room; False if the memory is held only by caches being sent


@dataclass
class ServingRecord:
    requests: list[RequestRecord]
    warm_up: int  # the number of warm-up requests
    clients: int | None
    gpus: int  # in both pools together
    prefill_instances: int
    slo: Slo
    stalls: list[Stall] = field(default_factory=list)

    @property
    def measured(self) -> list[RequestRecord]:
        """The requests after the warm-up."""
        return self.requests[self.warm_up :]

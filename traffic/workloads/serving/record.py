"""What became of each request. A time is None until the request gets that far."""

from dataclasses import dataclass, field
from typing import NamedTuple

from zcube.traffic.workloads.serving.hardware import Slo


class Prompt(NamedTuple):
    arrival_s: float  # not used with clients
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@dataclass(slots=True, eq=False)
class Served:
    id: int
    prompt: Prompt
    transfers: range  # their ids
    prefill_gpu: int | None = None  # the first of its instance
    decode_gpu: int | None = None
    arrived_s: float | None = None
    started_s: float | None = None
    computed_s: float | None = None
    reserved_s: float | None = None  # when a decode instance made room for it
    first_token_s: float | None = None
    last_token_s: float | None = None
    failed: bool = False


class Stall(NamedTuple):
    """From this time on, so many prefill instances stand idle for want of memory while requests wait."""

    time_s: float
    instances: int
    decode_full: bool  # or else their memory is held only by caches that are on their way


@dataclass
class ServingRecord:
    requests: list[Served]
    warm_up: int  # requests
    clients: int | None
    gpus: int  # of both pools
    prefill_instances: int
    slo: Slo
    stalls: list[Stall] = field(default_factory=list)

    @property
    def measured(self) -> list[Served]:
        """The requests after the warm-up."""
        return self.requests[self.warm_up :]

"""The settings of workload `kv-burst`, and the code that turns them into transfers."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal, get_args

from pydantic import Field, field_validator

from zcube.testbed.errors import InputError, suggest
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Count, NotNegative, Positive
from zcube.testbed.model.workload import SenderName, Transfer
from zcube.traffic.models.cache import check_request_size
from zcube.traffic.models.presets import CacheSettings
from zcube.traffic.traces.request import Request
from zcube.traffic.traces.window import TraceSettings
from zcube.traffic.workloads.base.dealing import deal
from zcube.traffic.workloads.base.schedulers import GpuGroup
from zcube.traffic.workloads.base.settings import MAX_TRANSFERS, Case, WorkloadSettings, check_transfer_count
from zcube.traffic.workloads.common.arrivals import LATEST_START_S, Bursts, poisson, recorded, synchronised
from zcube.traffic.workloads.common.lengths import PROMPTS, LengthsName, draw_lengths
from zcube.traffic.workloads.common.pools import PoolSettings
from zcube.traffic.workloads.common.schedule import Schedule
from zcube.traffic.workloads.kv_burst.placement import DecodePool, with_scheduler

MAPPINGS = ("rank0", "rank-to-rank", "all")


class KvBurst(TraceSettings, CacheSettings, PoolSettings, WorkloadSettings):
    requests: Annotated[Count, Field(le=MAX_TRANSFERS)] = 200
    senders: tuple[str, ...] = ("rank0",)
    lengths: LengthsName = "coding"
    arrivals: Literal["poisson", "bursty", "synchronised", "trace"] = "poisson"
    burst: Annotated[Positive, Field(ge=1)] = 4.0
    load: Annotated[Positive, Field(ge=0.001, le=10)] = 0.5
    decode_slots: Count | None = None
    decode_s: Annotated[NotNegative, Field(le=1e4)] = 0.0
    sender: SenderName = "builtin"

    @field_validator("senders", mode="before")
    @classmethod
    def _mappings(cls, given: object) -> tuple[str, ...]:
        listed = given if isinstance(given, list | tuple) else str(given).split(",")
        names = tuple(dict.fromkeys(str(name).strip().lower() for name in listed))
        for name in names or ("",):
            if name not in MAPPINGS:
                raise InputError(f"unknown sender mapping '{name}'; {suggest(name, MAPPINGS)}")
        return names

    @field_validator("arrivals", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> str:
        return str(given).lower().replace("synchronized", "synchronised")

    @field_validator("sender", mode="before")
    @classmethod
    def _sender(cls, given: object) -> str:
        if (name := str(given).strip().lower()) in MAPPINGS:
            raise InputError(f"`sender` is the software that sends; for who sends, write senders: {name}")
        if name not in get_args(SenderName):
            raise InputError(f"unknown sender '{name}'; {suggest(name, get_args(SenderName))}")
        return name

    def check_can_share(self) -> None:
        if self.sender != "builtin":
            raise InputError(f"the sender {self.sender} carries all of a run's transfers; run this workload alone")

    def fewest_transfers(self) -> int:
        return 0 if self.trace else self.requests

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        if self.arrivals == "trace" and not self.trace:
            raise InputError("arrivals is 'trace', but no trace is given; set workload.trace")
        if self.decode_s and not self.decode_slots:
            raise InputError("decode_s is how long a cache keeps its slot; set decode_slots too")
        prefill, decode = self.pools(cluster, seed)
        groups = {mapping: _gpu_groups(mapping, prefill, decode) for mapping in self.senders}
        request_transfers = sum(len(senders[0]) for senders, _ in groups.values())
        if not self.trace_end_s:  # the number of requests is known, so refuse before they are made
            check_transfer_count(self.requests * request_transfers)
        cache = self.cache_size()
        requests, notes = self._requests(seed)
        check_transfer_count(len(requests) * request_transfers)
        sizes = [cache.request_bytes(request.input_tokens) for request in requests]
        check_request_size(max(sizes))
        if cache.state_bytes or cache.window_tokens:
            notes += (f"Each request sends {cache.describe()}.",)
        cases = {}
        first_id = 0
        for mapping, (senders, receivers) in groups.items():
            flows = self._flows(requests, sizes, senders, receivers, cluster.nic, random.Random(f"{seed}/{mapping}"))
            starts = tuple((flow[0], Transfer(index, *flow[1:])) for index, flow in enumerate(flows, first_id))
            pool = DecodePool(receivers, self.decode_slots, self.decode_s)
            schedule = Schedule(starts)
            cases[mapping] = Case(schedule, notes, first_id, partial(with_scheduler, schedule, pool, seed), self.sender)
            first_id += len(starts)
        return cases

    def _requests(self, seed: int) -> tuple[list[Request], tuple[str, ...]]:
        if self.trace:
            window = self.window(self.requests, prompts_only=True)
            if self.arrivals == "trace":
                window.require_times("arrivals: trace")
            return window.requests, window.notes
        lengths = draw_lengths(self.lengths, PROMPTS, self.requests, random.Random(f"{seed}/lengths"))
        return [Request(0, tokens) for tokens in lengths], ()

    def _flows(
        self,
        requests: list[Request],
        sizes: list[int],
        senders: list[GpuGroup],
        receivers: list[GpuGroup],
        nic_bps: float,
        rng: random.Random,
    ) -> Iterator[tuple[float, int, int, int]]:
        """Yield each transfer's start time, sender, receiver and size in bytes."""
        group_size = len(senders[0])
        # `load` is a share of the NIC capacity of the senders or of the receivers, whichever is smaller.
        span_s = 8 * sum(sizes) / (self.load * nic_bps * group_size * min(len(senders), len(receivers)))
        if span_s > LATEST_START_S and len(requests) > 1:
            raise InputError(
                f"the requests would arrive over more than {LATEST_START_S:,.0f} s; "
                "raise load, or lower requests, lengths or bytes_per_token"
            )
        size_stream, sender_stream = iter(sizes), deal(senders, rng)
        for share, count in self._bursts(requests, len(senders), rng):
            # Within a burst, no receiver is used twice until all have been used.
            receiver_stream = deal(receivers, rng)
            for _ in range(count):
                size = next(size_stream)
                for rank, (src, dst) in enumerate(zip(next(sender_stream), next(receiver_stream), strict=True)):
                    yield share * span_s, src, dst, max(1, (size + rank) // group_size)

    def _bursts(self, requests: list[Request], senders: int, rng: random.Random) -> Bursts:
        if self.arrivals == "trace":
            return recorded([request.time_s for request in requests])
        if self.arrivals == "synchronised":
            return synchronised(len(requests), senders)
        return poisson(len(requests), self.burst if self.arrivals == "bursty" else 1.0, rng)


def _gpu_groups(mapping: str, prefill: list[range], decode: list[range]) -> tuple[list[GpuGroup], list[GpuGroup]]:
    """Return the sending groups and the receiving groups. A group is one GPU, or a server with `rank-to-rank`."""
    if mapping == "rank-to-rank":
        return list(prefill), list(decode)
    ranks = slice(1) if mapping == "rank0" else slice(None)
    return [[gpu] for server in prefill for gpu in server[ranks]], [[gpu] for server in decode for gpu in server]

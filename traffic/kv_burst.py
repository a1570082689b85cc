"""Workload `kv-burst`: prefill GPUs ship each request's KV cache to decode GPUs."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from testbed.errors import InputError, suggest
from testbed.fabrics.shape import Cluster
from testbed.settings import Count, Natural, NotNegative, Positive, Size
from testbed.workload import Transfer
from traffic.arrivals import Bursts, poisson, recorded, synchronised
from traffic.dealing import deal
from traffic.lengths import DISTRIBUTIONS
from traffic.models import BYTES_PER_TOKEN
from traffic.schedule import MAX_TRANSFERS, DecodePool, Schedule, Unit, WorkloadSettings, check_transfer_count
from traffic.traces import MAX_TOKENS, Request, read_window

MAPPINGS = ("rank0", "rank-to-rank", "all")


class KvBurst(WorkloadSettings):
    requests: Annotated[Count, Field(le=MAX_TRANSFERS)] = 200
    senders: tuple[str, ...] = ("rank0",)
    prefill_servers: Count | None = None
    decode_servers: Count | None = None
    placement: Literal["contiguous", "interleaved", "random"] = "contiguous"
    model: str = "glm-5"
    bytes_per_token: Size | None = None
    lengths: str = "coding"
    trace: Path | None = None
    trace_skip: Natural = 0
    arrivals: Literal["poisson", "bursty", "synchronised", "trace"] = "poisson"
    burst: Annotated[Positive, Field(ge=1)] = 4.0
    load: Annotated[Positive, Field(ge=0.001, le=10)] = 0.5
    decode_slots: Count | None = None
    decode_s: Annotated[NotNegative, Field(le=1e4)] = 0.0

    @field_validator("senders", mode="before")
    @classmethod
    def _mappings(cls, given: object) -> tuple[str, ...]:
        listed = given if isinstance(given, list | tuple) else str(given).split(",")
        names = tuple(dict.fromkeys(str(name).strip().lower() for name in listed))
        for name in names or ("",):
            if name not in MAPPINGS:
                raise InputError(f"unknown sender mapping '{name}'; {suggest(name, MAPPINGS)}")
        return names

    @field_validator("placement", "arrivals", "model", "lengths", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> str:
        return str(given).lower().replace("synchronized", "synchronised")

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        if name not in BYTES_PER_TOKEN:
            raise InputError(f"unknown model '{name}'; {suggest(name, BYTES_PER_TOKEN)} (or set bytes_per_token)")
        return name

    @field_validator("lengths")
    @classmethod
    def _known_lengths(cls, name: str) -> str:
        if name not in DISTRIBUTIONS and not (name.isdecimal() and 1 <= int(name) <= MAX_TOKENS):
            raise InputError(
                f"'{name}' is neither a number of tokens nor a distribution; {suggest(name, DISTRIBUTIONS)}"
            )
        return name

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Schedule]:
        if self.arrivals == "trace" and not self.trace:
            raise InputError("arrivals is 'trace', but no trace is given; set workload.trace")
        if self.decode_s and not self.decode_slots:
            raise InputError("decode_s is how long a cache keeps its slot; set decode_slots too")
        prefill, decode = self._pools(cluster, random.Random(f"{seed}/placement"))
        requests = self._requests(random.Random(f"{seed}/lengths"))
        cases = {}
        first_id = 0
        for mapping in self.senders:
            senders, receivers = _units(mapping, prefill, decode)
            check_transfer_count(first_id + len(requests) * len(senders[0]))
            flows = self._flows(requests, senders, receivers, cluster.nic, random.Random(f"{seed}/{mapping}"))
            starts = tuple((flow[0], Transfer(index, *flow[1:])) for index, flow in enumerate(flows, first_id))
            pool = DecodePool(receivers, self.decode_slots, self.decode_s)
            cases[mapping] = Schedule(starts, self.queue_pairs, self.streams(cluster, seed), first_id, pool)
            first_id += len(starts)
        return cases

    def _pools(self, cluster: Cluster, rng: random.Random) -> tuple[list[Unit], list[Unit]]:
        size = cluster.gpus_per_server
        servers: list[Unit] = [range(first, first + size) for first in range(0, cluster.gpus - size + 1, size)]
        prefill = self.prefill_servers or max(1, len(servers) - (self.decode_servers or (len(servers) + 1) // 2))
        decode = self.decode_servers or max(1, len(servers) - prefill)
        if prefill + decode > len(servers):
            raise InputError(
                f"{prefill} prefill and {decode} decode servers do not fit in {len(servers)} of {size} GPUs; "
                "shrink the pools or raise cluster.gpus"
            )
        if self.placement == "random":
            rng.shuffle(servers)
        elif self.placement == "interleaved":
            spread = {index * len(servers) // prefill for index in range(prefill)}
            servers = [servers[index] for index in sorted(range(len(servers)), key=lambda index: index not in spread)]
        return servers[:prefill], servers[prefill : prefill + decode]

    def _requests(self, rng: random.Random) -> list[Request]:
        if self.trace:
            return read_window(self.trace, self.trace_skip, self.requests)
        if self.lengths in DISTRIBUTIONS:
            return [Request(0, DISTRIBUTIONS[self.lengths].draw(rng)) for _ in range(self.requests)]
        return [Request(0, int(self.lengths))] * self.requests

    def _flows(
        self, requests: list[Request], senders: list[Unit], receivers: list[Unit], nic_bps: float, rng: random.Random
    ) -> Iterator[tuple[float, int, int, int]]:
        bytes_per_token = self.bytes_per_token or BYTES_PER_TOKEN[self.model]
        sizes = [request.input_tokens * bytes_per_token for request in requests]
        width = len(senders[0])
        # Load is a share of what the narrower side's NICs can carry.
        span_s = 8 * sum(sizes) / (self.load * nic_bps * width * min(len(senders), len(receivers)))
        next_size, next_sender = iter(sizes), deal(senders, rng)
        for share, count in self._bursts(requests, len(senders), rng):
            next_receiver = deal(receivers, rng)  # a burst goes to distinct receivers while there are any
            for _ in range(count):
                size = next(next_size)
                for rank, (src, dst) in enumerate(zip(next(next_sender), next(next_receiver), strict=True)):
                    yield share * span_s, src, dst, max(1, (size + rank) // width)

    def _bursts(self, requests: list[Request], senders: int, rng: random.Random) -> Bursts:
        if self.arrivals == "trace":
            return recorded([request.time_s for request in requests])
        if self.arrivals == "synchronised":
            return synchronised(len(requests), senders)
        return poisson(len(requests), self.burst if self.arrivals == "bursty" else 1.0, rng)


def _units(mapping: str, prefill: list[Unit], decode: list[Unit]) -> tuple[list[Unit], list[Unit]]:
    if mapping == "rank-to-rank":
        return prefill, decode
    ranks = slice(1) if mapping == "rank0" else slice(None)
    return [[gpu] for server in prefill for gpu in server[ranks]], [[gpu] for server in decode for gpu in server]

"""The settings of workload `serving`, checked against each other and against the cluster."""

from typing import Literal

from pydantic import field_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster, divisors, nearest
from zcube.testbed.io.settings import Count, NotNegative
from zcube.testbed.io.units import format_size
from zcube.testbed.model.job import ONLY_CASE
from zcube.traffic.models.presets import ModelSettings, load_model
from zcube.traffic.workloads.base.settings import Case, WorkloadSettings, check_transfer_count
from zcube.traffic.workloads.common.pools import PoolSettings
from zcube.traffic.workloads.serving.demand import Demand
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.hardware import Decode, Prefill, Slo
from zcube.traffic.workloads.serving.record import Prompt
from zcube.traffic.workloads.serving.service import Service
from zcube.traffic.workloads.serving.sharding import held_share, shards


class Serving(Demand, ModelSettings, PoolSettings, WorkloadSettings):
    kv_heads: Count | None = None
    prefill: Prefill = Prefill()
    decode: Decode = Decode()
    send: Literal["chunks", "after-prefill"] = "chunks"
    send_cached: bool = True
    warm_up: NotNegative | None = None
    slo: Slo = Slo()

    @field_validator("send", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> str:
        return str(given).lower().replace("_", "-")

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        deployment = self._deployment(cluster, seed)
        prompts, notes = self.prompts(
            seed, lambda tokens: deployment.compute_s(tokens) / len(deployment.prefill_instances)
        )
        _check_room(deployment, prompts)
        check_transfer_count(sum(map(deployment.piece_count, prompts)) * len(deployment.shards))
        notes = [_describe(deployment), *notes]
        warm_up = self._warm_up(len(prompts))
        if self.clients and len(prompts) < 2 * self.clients:
            raise InputError(
                f"{self.clients:,} clients would send most of the {len(prompts):,} requests at the very start; "
                f"raise requests to {4 * self.clients:,} or more"
            )
        if self.clients and warm_up < 2 * self.clients:
            notes.append(
                "The warm-up has fewer than two requests per client, so the clients' first burst may still affect TTFT."
            )
        service = Service(deployment, prompts, self.clients, warm_up, self.slo, seed)
        return {ONLY_CASE: Case(service, tuple(notes), with_scheduler=service.with_scheduler)}

    def _deployment(self, cluster: Cluster, seed: int) -> Deployment:
        prefill_servers, decode_servers = self.pools(cluster, seed)
        prefill_tp, decode_tp = self.prefill.tp or cluster.gpus_per_server, self.decode.tp
        heads, token_bytes = self.kv_heads or load_model(self.model).kv_heads, self.token_bytes()
        by_layers = self.prefill.split == "layers"
        prefill_instances = _instances("prefill", prefill_servers, prefill_tp)
        decode_instances = _instances("decode", decode_servers, decode_tp)
        prefill_share = 1 / prefill_tp if by_layers else held_share(heads, prefill_tp)
        return Deployment(
            self.prefill,
            self.decode,
            prefill_instances,
            decode_instances,
            shards=shards(heads, prefill_tp, decode_tp, by_layers),
            token_bytes=token_bytes,
            prefill_room=int(self.prefill.cache_per_gpu / (token_bytes * prefill_share)),
            decode_room=int(self.decode.cache_per_gpu / (token_bytes * held_share(heads, decode_tp))),
            by_chunk=self.send == "chunks",
            send_cached=self.send_cached,
        )

    def _warm_up(self, requests: int) -> int:
        if self.warm_up is None:
            # All clients start at once, so even their second requests find a longer queue than later ones do.
            return min(requests // 2, max(requests // 10, 2 * (self.clients or 0)))
        count = int(self.warm_up * requests if self.warm_up < 1 else self.warm_up)
        if count >= requests:
            raise InputError(f"a warm_up of {count:,} leaves none of the {requests:,} requests to measure; lower it")
        return count


def _instances(side: str, servers: list[range], tp: int) -> list[range]:
    size = len(servers[0])
    if size % tp:
        raise InputError(f"{side}.tp={tp} does not divide a server of {size} GPUs; try {nearest(tp, divisors(size))}")
    return [server[first : first + tp] for server in servers for first in range(0, size, tp)]


def _check_room(deployment: Deployment, prompts: list[Prompt]) -> None:
    for side, room, tokens in (
        ("prefill", deployment.prefill_room, max(prompt.input_tokens for prompt in prompts)),
        ("decode", deployment.decode_room, max(prompt.input_tokens + prompt.output_tokens for prompt in prompts)),
    ):
        if tokens > room:
            raise InputError(
                f"the longest request has {tokens:,} tokens, and a {side} instance has room for {room:,} "
                f"({format_size(deployment.token_bytes)} each); raise {side}.cache_per_gpu, "
                f"or raise {side}.tp if the model does not use MLA"
            )


def _describe(deployment: Deployment) -> str:
    prefill, decode = deployment.prefill_instances, deployment.decode_instances
    ranks = sorted({shard.src_rank for shard in deployment.shards})
    senders = "every rank" if len(ranks) == len(prefill[0]) else f"rank {' and '.join(map(str, ranks))}"
    return (
        f"Modelled: prefill on {len(prefill):,} × {len(prefill[0])} GPUs at "
        f"{deployment.prefill.tokens_per_s_per_gpu:,.0f} tokens/s a GPU; decode on {len(decode):,} × {len(decode[0])} "
        f"at {1000 * deployment.decode.step_time_s(1):.3g} ms a token or slower; {deployment.token_bytes:,} bytes of "
        f"cache a token, sent by {senders} of a prefill instance."
    )

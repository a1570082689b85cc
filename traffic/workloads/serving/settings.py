"""The settings of workload `serving`, checked against each other and against the cluster."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field, field_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import Natural, NotNegative
from zcube.testbed.io.units import format_size, format_time
from zcube.testbed.io.wording import listed
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.model.workload import BulkPriority
from zcube.traffic.compute.settings import Compute
from zcube.traffic.workloads.base.settings import Case, WorkloadSettings, check_transfer_count
from zcube.traffic.workloads.serving import fixed_speeds, limits
from zcube.traffic.workloads.serving.demand import Demand, Prompts
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.deployment_settings import DeploymentSettings
from zcube.traffic.workloads.serving.experts.players import Method, plan_exchanges
from zcube.traffic.workloads.serving.prefill_queue import PrefillRouting
from zcube.traffic.workloads.serving.record import Prompt, mean_turns
from zcube.traffic.workloads.serving.run import Policies
from zcube.traffic.workloads.serving.service import Service
from zcube.traffic.workloads.serving.slo import Slo

_SAMPLE_REQUESTS = 10_000
_PRIORITIES: dict[str, BulkPriority] = {"same": "same", "experts": "higher", "caches": "lower"}
_KEYS_OF_TWO_POOLS = (
    *(f"prefill.{key}" for key in ("tp", "dp", "ep", "workers", "cache_per_gpu", "split")),
    *("prefill_servers", "decode_servers", "placement", "send", "send_cached", "connector", "decode.routing"),
)


class Serving(Demand, DeploymentSettings, WorkloadSettings):
    prefix_cache: Literal["instance", "unlimited"] | None = None
    exchanges: Literal["auto", Method] = "auto"
    priority: Literal["same", "experts", "caches"] = "same"
    retries: Annotated[Natural, Field(le=100)] = 2
    warm_up: NotNegative | None = None
    slo: Slo = Slo()

    @field_validator("prefix_cache", "exchanges", "priority", mode="before")
    @classmethod
    def _any_case_of_choices(cls, given: object) -> str:
        return str(given).lower()

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        compute = self.compute_model()
        deployment = self.deployment(cluster, seed, compute)
        self._refuse_early(deployment, seed)
        finite_cache = (self.prefix_cache or ("instance" if compute else "unlimited")) == "instance"
        made = self.prompts(
            seed, deployment.prefill_busy_s, finite_cache, waits_for_answers=bool(compute) or not self.trace
        )
        prompts = made.prompts
        deployment = self._with_usual_memory(deployment, prompts) if compute else deployment
        limits.check_room(deployment, prompts, bool(compute and compute.has_experts), self.cache_bits)
        limits.check_transfers(deployment, prompts, len(prompts))
        turns = mean_turns(prompts)
        if self.clients and len(prompts) < 2 * self.clients * turns:
            raise InputError(
                f"{self.clients:,} clients would {'send' if turns == 1 else 'begin'} most of the {len(prompts):,} "
                f"requests at the very start; raise requests to {round(4 * self.clients * turns):,} or more"
            )
        steps = self._expected_steps(deployment, prompts)
        limits.check_passes(deployment, prompts, steps)
        has_blocks = any(prompt.blocks for prompt in prompts)
        policies = Policies(
            self._prefill_routing(deployment, made, has_blocks),
            (self.decode.routing or ("least-loaded" if compute else "random")) == "least-loaded",
            self.retries,
            not compute,
            plan_exchanges(self.exchanges, _PRIORITIES[self.priority], deployment, prompts, steps),
            seed,
        )
        self._remark_on_unused_keys(policies, has_blocks)
        warm_up, source = self._warm_up(deployment, prompts, compute), _source(deployment, compute)
        notes = [*self._notes(deployment, source), *made.notes]
        if self.clients and warm_up < 2 * self.clients:
            notes.append(
                "The warm-up has fewer than two requests per client, so the clients' first burst may still affect TTFT."
            )
        service = Service(deployment, policies, prompts, self.clients, warm_up, self.slo, source)
        return {ONLY_CASE: Case(service, tuple(notes), with_scheduler=service.with_scheduler)}

    def _refuse_early(self, deployment: Deployment, seed: int) -> None:
        """Refuse too many transfers before the requests are made, which for millions of them takes a while."""
        if not self.requests or self.trace_end_s or not self.disaggregated:
            return
        check_transfer_count(self.requests * len(deployment.last_shards))
        if self.requests > _SAMPLE_REQUESTS and not self.trace:
            sample = self.model_copy(update={"requests": _SAMPLE_REQUESTS, "clients": 1})  # clients need no times
            limits.check_transfers(deployment, sample.prompts(seed, deployment.prefill_busy_s).prompts, self.requests)

    def _with_usual_memory(self, deployment: Deployment, prompts: list[Prompt]) -> Deployment:
        """A scenario that names no GPU, such as a small one for a lab, is not refused for the memory of an H200."""
        pools, usual_bytes = list(deployment.pools), fixed_speeds.CACHE_BYTES
        for index, (_, needed) in enumerate(limits.largest_needs(deployment, prompts)):
            pool, settings = pools[index], (self.prefill, self.decode)[index or not self.disaggregated]
            if not self.names_gpu and not settings.cache_per_gpu and pool.cache_per_gpu < min(needed, usual_bytes):
                remark(
                    f"On H200s, {self.model} would leave {pool.phase} too little memory for these requests, so each "
                    f"GPU is given {format_size(usual_bytes)} of cache. Set workload.gpu to have memory checked."
                )
                pools[index] = replace(pool, cache_per_gpu=usual_bytes)
        return replace(deployment, prefill=pools[0], decode=pools[1])

    def _prefill_routing(self, deployment: Deployment, made: Prompts, has_blocks: bool) -> PrefillRouting:
        memory_bytes = deployment.prefill.cache_per_gpu + (self.prefill.host_cache_per_gpu or 0)
        block_bytes = made.block_tokens * deployment.cache.token_bytes * deployment.prefill_share
        rule = self.prefill.routing or ("cache-aware" if has_blocks else "first-free")
        return PrefillRouting(rule, made.block_tokens, int(memory_bytes / max(1.0, block_bytes)))

    def _expected_steps(self, deployment: Deployment, prompts: list[Prompt]) -> float:
        """Roughly how many steps the decode workers take together."""
        tokens, workers = sum(prompt.output_tokens for prompt in prompts), len(deployment.decode.workers)
        if self.clients:
            return tokens / max(1.0, self.clients / workers / 2)
        longest = max(prompt.output_tokens for prompt in prompts)
        return min(tokens, workers * (prompts[-1].arrival_s / _lone_step_s(deployment, prompts) + longest))

    def _warm_up(self, deployment: Deployment, prompts: list[Prompt], compute: Compute | None) -> int:
        requests = len(prompts)
        if self.warm_up is None:
            # All clients start at once, so even their second requests find a longer queue than later ones do.
            turns = mean_turns(prompts)
            count = max(requests // 10, round((1 + turns) * (self.clients or 0)))
            if (compute or turns > 1) and not self.clients:  # it fills up for a conversation, and one more answer
                answer_s = fmean(prompt.output_tokens for prompt in prompts) * _lone_step_s(deployment, prompts)
                filling_s = answer_s + turns * (answer_s + fmean(prompt.think_s for prompt in prompts))
                count = max(count, bisect_left(prompts, filling_s, key=lambda prompt: prompt.arrival_s))
            return min(requests // 2, count)
        count = int(self.warm_up * requests if self.warm_up < 1 else self.warm_up)
        if count >= requests:
            raise InputError(f"a warm_up of {count:,} leaves none of the {requests:,} requests to measure; lower it")
        return count

    def _notes(self, deployment: Deployment, source: str) -> Iterator[str]:
        prefill, decode = deployment.pools
        chunk_s = deployment.prefill_busy_s([(deployment.chunk_tokens, 0)]) * len(prefill.instances)
        speeds = (
            f"With short prompts, prefill computes {deployment.chunk_tokens / chunk_s / prefill.layout.tp:,.0f} "
            f"tokens/s a GPU, and a step of decode takes {format_time(deployment.step_s(1, 1024))} or longer."
        )
        if not self.disaggregated:
            yield f"Modelled, from {source}: both phases share {decode.describe()}, so no cache is sent. {speeds}"
        else:
            ranks = sorted({shard.src_rank for shard in deployment.shards})
            senders = "every rank" if len(ranks) == prefill.layout.tp else f"rank {' and '.join(map(str, ranks))}"
            state = " Every rank sends its part of the state." if deployment.cache.state_bytes else ""
            yield (
                f"Modelled, from {source}: prefill on {prefill.describe()}; decode on {decode.describe()}; "
                f"{deployment.cache.describe()}, sent by {senders} of a prefill instance.{state} {speeds}"
            )
            if deployment.handover_s:
                yield (
                    f"Each TTFT includes {format_time(deployment.handover_s)} for the back end's handover from prefill "
                    "to decode, which is counted as queueing."
                )
            yield from self._notes_on_copies(deployment)

    def _remark_on_unused_keys(self, policies: Policies, has_blocks: bool) -> None:
        if not policies.exchanges.messages and (self.priority != "same" or self.skew or self.exchanges != "auto"):
            remark(
                "No experts are spread over several servers, so priority, skew and exchanges do not act on the fabric."
            )
        if not self.disaggregated:
            self._remark_if_set(_KEYS_OF_TWO_POOLS, "both phases share GPUs, which are laid out as decode says")
        if self.turns == 1:
            self._remark_if_set(("think_s", "turn_lengths"), "turns is not set")
        if not has_blocks:
            self._remark_if_set(("prefill.host_cache_per_gpu",), "prefill's own caches do not decide the prefix hits")
        for phase, settings in (("prefill", self.prefill), ("decode", self.decode)):
            if self.compute_table and settings.sets_speed:
                remark(f"Ignored compute_table for {phase}, because {phase} has a fixed speed.")

    def _remark_if_set(self, keys: Iterable[str], cause: str) -> None:
        defaults = Serving.model_construct()
        if changed := [key for key in keys if attrgetter(key)(self) != attrgetter(key)(defaults)]:
            remark(f"Ignored {listed(changed)}, because {cause}.")

    def _notes_on_copies(self, deployment: Deployment) -> list[str]:
        """Return a note if the two connectors would send different amounts."""
        block = deployment.prefill.layout.tp // deployment.decode.layout.tp
        copies = round(block * deployment.prefill_share / deployment.decode_share)
        if copies < 2 or self.is_latent():
            return []
        if self.connector == "sglang":
            return [f"{copies} prefill ranks hold each KV head, and all of them send it, as in SGLang."]
        return [
            f"{copies} prefill ranks hold each KV head, and one of them sends it, as in vLLM. "
            "In SGLang all of them do; set workload.connector to sglang for that."
        ]


def _lone_step_s(deployment: Deployment, prompts: list[Prompt]) -> float:
    return deployment.step_s(1, fmean(prompt.input_tokens for prompt in prompts))


def _source(deployment: Deployment, compute: Compute | None) -> str:
    prefill, decode = (compute.describe(pool.basis) if compute else pool.basis for pool in deployment.pools)
    return prefill if prefill == decode else f"{prefill} for prefill, and {decode} for decode"

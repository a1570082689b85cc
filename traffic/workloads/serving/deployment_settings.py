"""The settings that describe a deployment, and the deployment that they give on a cluster."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import Count, NotNegative
from zcube.testbed.io.units import format_size
from zcube.traffic.compute.layout import Layout, Phase
from zcube.traffic.compute.settings import Compute, ComputeSettings, Speeds
from zcube.traffic.models.fields import MAX_FIELD
from zcube.traffic.models.presets import CacheSettings, load_model
from zcube.traffic.models.weights import experts_of
from zcube.traffic.workloads.common.pools import PoolSettings
from zcube.traffic.workloads.serving import fixed_speeds
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.expert_traffic import ExpertTraffic
from zcube.traffic.workloads.serving.instances import Decode, Instances, Prefill
from zcube.traffic.workloads.serving.pool import Pool, choose_layout, deal_instances, exchanges_tokens
from zcube.traffic.workloads.serving.sharding import held_share, last_shards, shards, state_shards

USUAL_GPU = "h200"

_PREFILL_BATCH = 256


class DeploymentSettings(CacheSettings, ComputeSettings, PoolSettings):
    kv_heads: Annotated[Count, Field(le=MAX_FIELD)] | None = None
    connector: Literal["vllm", "sglang"] = "vllm"
    disaggregated: bool = True
    prefill: Prefill = Prefill()
    decode: Decode = Decode()
    send: Literal["chunks", "after-prefill"] = "chunks"
    send_cached: bool = True
    skew: Annotated[NotNegative, Field(le=5)] = 0.0  # the exponent of a Zipf law
    # What DeepEP's low-latency exchanges take beyond their bytes' time on the wire, at EP16 to EP64: 40 to 57 µs.
    exchange_overhead_s: Annotated[NotNegative, Field(le=1)] = 45e-6

    @field_validator("send", "connector", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> str:
        return str(given).lower().replace("_", "-")

    @property
    def names_gpu(self) -> bool:
        return bool(self.gpu or self.hardware)

    def compute_model(self) -> Compute | None:
        """None if all speeds are fixed."""
        if self.names_gpu or self.compute_table:
            return self.compute(USUAL_GPU)
        if self.prefill.sets_speed or self.decode.sets_speed:
            return None
        try:
            compute = self.compute(USUAL_GPU)
            compute.weights()
        except InputError:  # such a model is played by its `bytes_per_token`, or refused when its cache is sized
            self.cache_size()
            remark(f"The weights of {self.model} cannot be counted, so it runs at the fixed speeds of GLM-5.")
            return None
        return compute

    def deployment(self, cluster: Cluster, seed: int, compute: Compute | None) -> Deployment:
        if self.disaggregated:
            prefill_servers, decode_servers = self.pools(cluster, seed)
        else:
            prefill_servers = decode_servers = self.all_servers(cluster)
        prefill, speeds = self._pool("prefill", prefill_servers, compute, seed)
        decode, _ = self._pool("decode", decode_servers, compute, seed)
        prefill_tp, decode_tp = prefill.layout.tp, decode.layout.tp
        heads, cache = self.kv_heads or load_model(self.model).kv_heads, self.cache_size()
        by_layers = self.prefill.split == "layers" and self.disaggregated
        of_cache = shards(heads, prefill_tp, decode_tp, by_layers, self.connector == "sglang" and not self.is_latent())
        of_state = state_shards(prefill_tp, decode_tp, by_layers) if cache.state_bytes else []
        return Deployment(
            prefill,
            decode,
            self.disaggregated,
            shards=of_cache,
            last_shards=last_shards(of_cache, of_state),
            cache=cache,
            prefill_share=1 / prefill_tp if by_layers else held_share(heads, prefill_tp),
            decode_share=held_share(heads, decode_tp),
            chunk_tokens=self.prefill.chunk_tokens,
            by_chunk=self.send == "chunks",
            send_cached=self.send_cached,
            handover_s=speeds.handover_s if self.disaggregated else 0.0,
        )

    def is_latent(self) -> bool:
        return self.kv_heads == 1 if self.kv_heads else load_model(self.model).is_latent

    def _pool(self, phase: Phase, servers: list[range], compute: Compute | None, seed: int) -> tuple[Pool, Speeds]:
        """GPUs that do both phases are laid out as decode's settings say."""
        own = self.prefill if phase == "prefill" else self.decode
        key: Phase = phase if self.disaggregated else "decode"
        shape, server_size = self.prefill if key == "prefill" else self.decode, len(servers[0])
        layout = self._layout(key, shape, server_size, compute)
        played = exchanges_tokens(layout, server_size)
        is_fixed = not compute or own.sets_speed
        speeds = compute.speeds(phase, layout, played) if compute and not is_fixed else None
        speeds = speeds or fixed_speeds.fixed_speeds(own, layout)
        experts = None
        if played:
            model = experts_of(load_model(self.model))
            experts = ExpertTraffic(phase, model, layout, server_size, self.skew, self.exchange_overhead_s, seed)
        pool = Pool(
            phase,
            deal_instances(key, servers, layout, shape.workers),
            speeds.timer.slowed(own.time_factor),
            speeds.basis,
            cache_per_gpu=shape.cache_per_gpu or self._free_bytes(key, layout, compute),
            max_batch=own.max_batch or (1 if is_fixed else _PREFILL_BATCH),
            experts=experts,
            overlap=own.overlap,
        )
        return pool, speeds

    def _layout(self, key: Phase, shape: Instances, server_size: int, compute: Compute | None) -> Layout:
        try:
            shares_experts = bool(compute and compute.has_experts and not self.compute_table)
            layout = choose_layout(shape, server_size if key == "prefill" else 1, server_size, shares_experts)
        except InputError as error:
            raise InputError(f"{key}.{error}") from error
        if layout.dp > 1 or layout.ep > 1:
            name = f"{key}.{'ep' if shape.ep else 'dp'}"
            if compute and not compute.has_experts:
                raise InputError(f"{name}: {self.model} has no experts; leave it out")
            if (shape.ep or shape.dp) and layout.ep > (experts := experts_of(load_model(self.model)).experts):
                raise InputError(f"{name}: {layout.ep} GPUs are more than the model's {experts} experts; lower it")
        return layout

    def _free_bytes(self, key: Phase, layout: Layout, compute: Compute | None) -> int:
        """The memory that the weights leave on each GPU."""
        if not compute:
            return fixed_speeds.CACHE_BYTES
        weight_bytes, usable_bytes = compute.weight_bytes(layout), compute.usable_bytes()
        if weight_bytes >= usable_bytes and self.names_gpu:
            raise InputError(
                f"{key}: the weights take {format_size(weight_bytes)} of each {compute.gpu_name}, which has "
                f"{format_size(usable_bytes)} to use; raise {key}.{'ep' if compute.has_experts else 'tp'}, "
                "or lower weight_bits"
            )
        return max(0, int(usable_bytes - weight_bytes))

"""Reads times from NVIDIA's aiconfigurator, which is an optional extra. Nothing here uses the network."""

import itertools
import json
import logging
import statistics
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, get_args

import yaml

from zcube.testbed.io.settings import validate
from zcube.traffic.compute.curves import NotMeasured
from zcube.traffic.compute.hardware import Gpu
from zcube.traffic.compute.layout import Layout
from zcube.traffic.compute.measured import Backend, CurveKey, Rows
from zcube.traffic.models.bundled import aiconfigurator_folder

# For each preset: aiconfigurator's name for it.
PRESET_NAMES = {
    "glm-5": "zai-org/GLM-5-FP8",
    "deepseek-v3": "deepseek-ai/DeepSeek-V3",
    "llama-3.1-70b": "nvidia/Llama-3.1-70B-Instruct-FP8",
    "qwen3-235b": "Qwen/Qwen3-235B-A22B-FP8",
    "qwen3.5-397b": "Qwen/Qwen3.5-397B-A17B",
    "gpt-oss-120b": "openai/gpt-oss-120b",
}
# By the weights' bits: formats for the matrices and for the experts. The first that was measured is taken.
_FORMATS = {
    4: (("nvfp4", "nvfp4"), ("bfloat16", "w4a16_mxfp4"), ("bfloat16", "w4a8_mxfp4_mxfp8")),
    8: (("fp8_block", "fp8_block"), ("fp8", "fp8")),
    16: (("bfloat16", "bfloat16"),),
}
_COLLECTIVES = ("MoeDispatch", "CustomAllReduce", "Nccl", "P2P")
_DENSE = ("Embedding", "Elementwise", "Gemm")

Operation = dict[str, dict[str, Any]]  # one key, its kind


def version() -> str:
    return metadata.version("aiconfigurator-core")


def known_gpus() -> dict[str, Path]:
    """Each GPU that has profiles, by its name in a scenario, with its data sheet. Empty without the extra."""
    folder = aiconfigurator_folder()
    systems = sorted(folder.glob("systems/data/*/")) if folder else []
    return {system.name.removesuffix("_sxm"): system.parent.with_name(f"{system.name}.yaml") for system in systems}


def data_sheet(name: str) -> Gpu:
    sheet = yaml.safe_load(known_gpus()[name].read_bytes())
    gpu, node = sheet["gpu"], sheet["node"]
    values = {
        "tflops": float(gpu.get("fp8_tc_flops") or gpu["bfloat16_tc_flops"]) / 1e12,
        "memory": gpu["mem_capacity"],
        "memory_rate": f"{float(gpu['mem_bw']):.0f}B/s",
        "link": f"{float(node['intra_node_bw']):.0f}B/s",
        "nic": f"{8 * float(node['inter_node_bw']):.0f}bps",
        "watts": gpu.get("power"),
    }
    return validate(Gpu, values)


@dataclass(frozen=True)
class Profile:
    """One model on one GPU and back end."""

    model: str  # one of PRESET_NAMES' values, or the text of a config.json
    gpu: str
    backend: Backend
    weight_bits: int

    def rows(self, key: CurveKey) -> Rows:
        if not key.part.endswith("experts"):
            return _sample(self, key)
        # A back end has several kernels for experts, and operators choose among them, but a profile is of just one.
        # Some take four times as long as others. With many tokens, deployments use the fastest; with the few of a
        # decode step inside one server, benchmarks agree best with the middle one.
        by_tokens = zip(*self._on_every_backend(key), strict=True)
        rows = [[statistics.median(times) if key[:2] == ("decode", "experts") else min(times) for times in by_tokens]]
        if key.part == "experts" or key.layout.ep <= 8:
            return rows
        # The profiles end at 16,384 tokens in all, and overestimate beyond. With as many tokens on a GPU, fewer
        # experts cannot take longer.
        half = key.layout.ep // 2
        return [list(map(min, rows[0], self.rows(key._replace(layout=Layout(1, half, half)))[0]))]

    def _on_every_backend(self, key: CurveKey) -> list[Sequence[float]]:
        """The one row of a part that does not depend on the context, from each back end that has it."""
        found = [_sample(self, key)[0]]
        for backend in get_args(Backend):
            if backend != self.backend:
                with suppress(NotMeasured):
                    found.append(_sample(replace(self, backend=backend), key)[0])
        return found


@lru_cache(maxsize=1024)
def _sample(profile: Profile, key: CurveKey) -> Rows:
    logging.getLogger("aiconfigurator_core").setLevel(logging.CRITICAL)
    failure = None
    for formats, attention in itertools.product([None, *_FORMATS[profile.weight_bits]], (None, "bfloat16", "fp8")):
        try:
            if operations := _operations(profile, key, formats, attention):
                return _evaluate(profile, key, [op for op in operations if _part_of(op) == key.part.split("-")[-1]])
        except Exception as error:  # it has no common base for the errors that mean a lack of data
            failure = failure or error
    raise NotMeasured(f"aiconfigurator has no {key}: {textwrap.shorten(str(failure), 160, placeholder=' …')}")


def _operations(
    profile: Profile, key: CurveKey, formats: tuple[str, str] | None, attention: str | None
) -> list[Operation]:
    """The operations of one pass. With no `formats` the model's own are used, if they have the right size."""
    from aiconfigurator_core.sdk import engine

    config = engine.build_model_config(
        tp_size=key.layout.tp,
        pp_size=1,
        attention_dp_size=key.layout.dp,
        moe_tp_size=key.layout.expert_tp,
        moe_ep_size=key.layout.ep,
        gemm_quant_mode=formats and formats[0],
        moe_quant_mode=formats and formats[1],
        kvcache_quant_mode={8: "fp8", 16: "bfloat16"}.get(key.cache_bits),
        fmha_quant_mode="bfloat16" if key.cache_bits == 16 else attention,
    )
    if key.part == "even-experts":
        config.workload_distribution = "balanced"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(profile.model)
        name = profile.model if profile.model in PRESET_NAMES.values() else folder
        model = engine.get_model(name, config, profile.backend)
    own_bytes = min(mode.value.memory for mode in (model.config.gemm_quant_mode, model.config.moe_quant_mode))
    if not formats and int(8 * own_bytes) != profile.weight_bits:
        return []
    database, _ = _database(profile.gpu, profile.backend)
    spec = engine.build_engine_spec_json(
        model,
        model_path=name,
        system=database.system,
        backend=profile.backend,
        backend_version=database.version,
        kv_block_size=None,
        systems_path=None,
        nextn=0,
        database=database,
    )
    return list(_in_series(json.loads(spec)["context_ops" if key.phase == "prefill" else "generation_ops"]))


def _in_series(operations: list[Operation]) -> Iterator[Operation]:
    """Shared experts run beside the routed ones, which take longer, so only the routed ones are kept."""
    for operation in operations:
        branch = operation.get("Overlap", {}).get("group_a", [])
        yield from _in_series(branch) if any("Moe" in inner for inner in branch) else [operation]


def _part_of(operation: Operation) -> str:
    (kind,) = operation
    if kind == "Moe":
        return "experts"
    return "collectives" if kind in _COLLECTIVES else "dense" if kind in _DENSE else "attention"


def _evaluate(profile: Profile, key: CurveKey, operations: list[Operation]) -> Rows:
    _, handle = _database(profile.gpu, profile.backend)
    text, is_prefill = json.dumps(operations), key.phase == "prefill"

    def time_us(context: int, tokens: int) -> float:
        batch, length, prefix = (1, tokens, context) if is_prefill else (tokens, context + 1, 0)
        timed = handle.evaluate_ops_json(text, is_context=is_prefill, batch_size=batch, s=length, prefix=prefix)
        return float(f"{1000 * sum(time_ms for _, time_ms, *_ in timed):.3g}")

    contexts, counts = key.axes
    # A time is never taken to be longer than that of more tokens. This removes the profiles' stray slow points.
    falling = ([time_us(context, tokens) for tokens in reversed(counts)] for context in contexts)
    return [list(itertools.accumulate(row, min))[::-1] for row in falling]


@lru_cache(maxsize=4)
def _database(gpu: str, backend: Backend) -> tuple[Any, Any]:
    """The measurements, and a handle that evaluates operations with them."""
    from aiconfigurator_core.sdk import engine, perf_database

    database = perf_database.get_database(known_gpus()[gpu].stem, backend, "current")
    if database is None:
        raise NotMeasured(f"it has not measured {backend} on the {gpu}")
    return database, engine.EngineHandle.for_database(database)

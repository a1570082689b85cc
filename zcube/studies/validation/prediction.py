"""Plays one benchmark as a `serving` scenario on the fluid engine, with the load of InferenceX's benchmarks.

The clients start together and send ten requests each. Every length is uniform between 80% and 100% of its column, there
are no prefix hits, and every request counts. The fabric is taken to be non-blocking, with the GPU's usual NIC.
"""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import with_overrides
from zcube.scenarios.schema import Scenario
from zcube.studies.validation.table import METRICS, Benchmark, Workers
from zcube.testbed.errors import InputError
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.io.settings import validate
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.job import Job
from zcube.traffic.models.presets import PRESETS
from zcube.traffic.workloads.serving.record import ServingRecord
from zcube.traffic.workloads.serving.requests import tpot_s, ttft_s
from zcube.traffic.workloads.serving.settings import Serving

REQUESTS_PER_CLIENT = 10
SERVER_GPUS = 8

# Models that have the shape of a preset, as benchmarks name them.
_SAME_SHAPE = {
    r"deepseek-?(r1|v3)(\.1)?(-(0324|0528|terminus))?|dsr1": "deepseek-v3",
    r"(meta-)?llama-?(3\.[13]-)?70b(-instruct)?": "llama-3.1-70b",
    r"glm-?5(\.1)?": "glm-5",
    r"qwen3-235b(-a22b)?": "qwen3-235b",
    r"qwen3\.5-397b(-a17b)?": "qwen3.5-397b",
    r"gpt-?oss(-120b)?": "gpt-oss-120b",
}


class Prediction(NamedTuple):
    values: dict[str, float | None]  # by metric
    compute: str  # where its times came from


def scenario_of(benchmark: Benchmark, folder: Path, overrides: Mapping[str, object]) -> Scenario:
    """A model's file is looked for in `folder`."""
    prefill, decode = benchmark.prefill, benchmark.decode
    workload: dict[str, Any] = {
        "type": "serving",
        "model": _model(benchmark.model, folder),
        "gpu": benchmark.gpu,
        "backend": benchmark.backend,
        "weight_bits": benchmark.weight_bits,
    }
    usual = validate(Serving, workload)
    compute = usual.compute()
    # The benchmarks keep the cache at 8 bits, except with SGLang on the H200.
    usual_cache_bits = 16 if (usual.backend, compute.gpu_name) == ("sglang", "h200") else 8
    instances = decode.gpus if decode.dp_attention else 1
    workload |= {
        "cache_bits": benchmark.cache_bits or usual_cache_bits,
        "disaggregated": bool(prefill),
        "prefill_servers": prefill and _servers(prefill),
        "decode_servers": prefill and _servers(decode),
        "prefill": prefill and _side(prefill, compute.has_experts) | {"routing": "round-robin"},
        "decode": _side(decode, compute.has_experts)
        | {"max_batch": math.ceil((benchmark.max_batch or benchmark.concurrency * instances) / instances)},
        "lengths": benchmark.input_tokens,
        "output_lengths": benchmark.output_tokens,
        "shortest_share": 0.8,
        "clients": benchmark.concurrency,
        "requests": REQUESTS_PER_CLIENT * benchmark.concurrency,
        "warm_up": 0,
    }
    servers = max(2, sum(_servers(side) for side in (prefill, decode) if side))
    document = {
        "name": "validate",
        "engine": "fluid",
        "cluster": {
            "gpus": servers * SERVER_GPUS,
            "nic": format_rate(compute.gpu.nic),
            "nvlink": format_rate(compute.gpu.link),
        },
        "fabrics": {"fabric": {"type": "scale-out"}},
        "workload": workload,
    }
    return validate(Scenario, with_overrides(document, overrides))


def job_of(scenario: Scenario) -> Job:
    (job,) = by_label(make_jobs(scenario)).values()
    return job


def predict(task: tuple[Benchmark, Job]) -> Prediction:
    benchmark, job = task
    (record,) = simulate(job).records.values()
    assert isinstance(record, ServingRecord)
    if any(request.last_token_s is None for request in record.requests):
        raise InputError("some requests were never answered; remove the failures from --set")
    statistic = median if benchmark.statistic == "median" else fmean
    first_s, later_s = ([time_s for request in record.requests if (time_s := of(request))] for of in (ttft_s, tpot_s))
    tokens = sum(request.prompt.output_tokens for request in record.requests)
    rate = tokens / max(request.last_token_s or 0.0 for request in record.requests) / benchmark.gpus
    values = statistic(first_s), statistic(later_s) if later_s else None, rate
    return Prediction(dict(zip(METRICS, values, strict=True)), record.compute)


def _model(name: str, folder: Path) -> str:
    if name.lower() in PRESETS:
        return name
    if (folder / name).exists():
        return str((folder / name).absolute())
    plain = re.sub(r"-(fp8|fp4|nvfp4|bf16)$", "", re.sub(r"[\s_]+", "-", name.rpartition("/")[2].lower()))
    return next((preset for pattern, preset in _SAME_SHAPE.items() if re.fullmatch(pattern, plain)), name)


def _servers(workers: Workers) -> int:
    return math.ceil(workers.number * workers.gpus / SERVER_GPUS)


def _side(workers: Workers, has_experts: bool) -> dict[str, object]:
    if workers.dp_attention and has_experts:
        # Across servers, experts can only be dealt out whole.
        ep = workers.gpus if workers.gpus > SERVER_GPUS else workers.ep
        return {"workers": workers.number, "tp": 1, "dp": workers.gpus, "ep": ep}
    if workers.dp_attention:
        return {"workers": workers.number * workers.gpus, "tp": 1}
    return {"workers": workers.number, "tp": workers.gpus, "dp": 1, "ep": workers.ep if has_experts else 1}

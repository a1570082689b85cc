"""Each student has their own cluster and workload. The budget and the goal come from trial runs, so they can be met."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from zcube.planning.design.cheapest import design
from zcube.planning.design.prices import SHIPPED, Prices
from zcube.planning.design.site import Site
from zcube.teaching.modelled import modelled
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.yamlfile import read_settings

KINDS = ("zcube", "roft", "clos")
SWITCH_PORTS = 16
LAYERS, KV_HEADS, HEAD_SIZE, VALUE_BYTES = 80, 8, 128, 2  # of the model, Llama 3.1 70B

_PRICES = read_settings(Prices, SHIPPED, "a price file")
_LEAST_GAIN = 1.15  # how much slower than the answer every cheaper trial must be


class Trial(NamedTuple):
    usd: float
    ttft_s: float
    spec: str


@dataclass(frozen=True)
class Cluster:
    gpus: int
    nic_gbps: int
    prompt_tokens: int
    rate_per_s: float
    prefill_tp: int
    decode_tp: int
    placement: str

    @property
    def settings(self) -> str:
        return f"gpus={self.gpus},nic={self.nic_gbps}G"

    @property
    def workload(self) -> dict[str, object]:
        return {
            "type": "serving",
            "model": "llama-3.1-70b",
            "requests": 200,
            "lengths": self.prompt_tokens,
            "output_lengths": 20,
            "prefix_hits": 0.9,
            "rate_per_s": self.rate_per_s,
            "placement": self.placement,
            "prefill": {"tp": self.prefill_tp},
            "decode": {"tp": self.decode_tp},
        }

    @property
    def cache_gb(self) -> float:
        return self.prompt_tokens * LAYERS * KV_HEADS * HEAD_SIZE * 2 * VALUE_BYTES / 1e9

    @property
    def traffic_gbps(self) -> float:
        return 8 * self.cache_gb * self.rate_per_s

    def largest_switch(self, spec: str) -> float:
        """Its capacity, in ports at the NIC's rate."""
        fabric = build_fabric(spec)
        return max(map(fabric.capacity_bps, fabric.switch_nodes)) / fabric.nic_bps

    def usd(self, spec: str) -> float:
        return design(spec, Site(), _PRICES).usd

    def ttft_s(self, spec: str) -> float:
        """The 99th percentile."""
        (metrics,) = modelled("fluid", spec, self.workload).metrics.values()
        return float(metrics.model_dump()["ttft_s"]["p99"])


@dataclass(frozen=True)
class Variant:
    cluster: Cluster
    budget_usd: int
    goal_s: float
    answer: Trial
    trials: list[Trial]


def variant(random: Random) -> Variant:
    while True:
        cluster = _cluster(random)
        trials = sorted(_trials(cluster))
        worth_it = [
            trial
            for cheaper, trial in enumerate(trials)
            if cheaper and all(other.ttft_s > _LEAST_GAIN * trial.ttft_s for other in trials[:cheaper])
        ]
        if worth_it:
            # A roft is worth its price most often, so the other types get more weight, and the answers vary.
            (answer,) = random.choices(worth_it, [1 if trial.spec.startswith("roft") else 4 for trial in worth_it])
            budget_usd, goal_s = 100 * math.ceil(1.01 * answer.usd / 100), math.ceil(106 * answer.ttft_s) / 100
            return Variant(cluster, budget_usd, goal_s, answer, trials)


def _cluster(random: Random) -> Cluster:
    gpus, nic_gbps, tokens = (
        random.randrange(32, 129, 16),
        random.choice([50, 100, 200]),
        random.randrange(20, 49) * 1000,
    )
    prefill_tp, decode_tp = random.choice([(4, 4), (4, 8), (8, 4), (4, 2), (8, 2)])
    sized = Cluster(gpus, nic_gbps, tokens, 1, prefill_tp, decode_tp, random.choice(["contiguous", "interleaved"]))
    # The caches take this share of what the prefill GPUs' NICs can send.
    rate_per_s = round(random.uniform(0.15, 0.3) * gpus / 2 * nic_gbps / sized.traffic_gbps, 1)
    return replace(sized, rate_per_s=rate_per_s)


def _trials(cluster: Cluster) -> Iterator[Trial]:
    shapes = [f"zcube,per_switch={k}" for k in (8, 16)]
    for kind in ("roft,rails=4", "clos"):
        shapes += [f"{kind},per_leaf=8,oversubscription={ratio}" for ratio in (1, 2, 4)]
    for shape in shapes:
        kind, _, settings = shape.partition(",")
        spec = f"{kind},{cluster.settings},{settings}"
        if cluster.largest_switch(spec) <= SWITCH_PORTS:
            yield Trial(cluster.usd(spec), cluster.ttft_s(spec), spec)

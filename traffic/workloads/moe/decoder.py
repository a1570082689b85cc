"""One GPU's decode step: how long each part computes, what it sends, and in which order. All of it is modelled.

A part takes the longer of its arithmetic and its reading from memory. Weights have 8 bits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from zcube.traffic.models.experts import Experts
from zcube.traffic.workloads.moe.hardware import Efficiency, Gpu

Part = Literal["attention", "dispatch", "experts", "combine"]
BYTES_PER_NUMBER = {"dispatch": 1, "combine": 2}  # tokens go out at 8 bits and come back at 16, as in DeepEP


@dataclass(frozen=True)
class Decoder:
    """Attention is data-parallel, and the experts are shared out. A batch is the requests of one GPU."""

    model: Experts
    gpu: Gpu
    efficiency: Efficiency
    gpus: int
    context_tokens: int
    cache_bytes_per_token: int

    def largest_batch(self) -> int:
        """That memory has room for."""
        free_bytes = self.gpu.memory * self.efficiency.memory - self.model.weights(self.gpus)
        return max(0, int(free_bytes / (self.context_tokens * self.cache_bytes_per_token)))

    def exchanged_bytes(self, part: Part, batch: float) -> float:
        return batch * self.model.top_k * self.model.hidden * BYTES_PER_NUMBER[part]

    def compute_s(self, part: Part, batch: float, popularity: float = 1.0) -> float:
        """For one layer. `popularity` is this GPU's experts' share of the tokens, over an even share."""
        model = self.model
        if part == "experts":
            weights = model.experts // self.gpus * model.expert_weights
            return self._time_s(2 * batch * model.top_k * popularity * model.expert_weights, weights)
        return self._attention_s(batch) + self._dense_s(model.shared_weights, batch)

    def outside_experts_s(self, batch: float) -> float:
        """The dense layers and the output."""
        model = self.model
        layer_s = self._attention_s(batch) + self._dense_s(model.dense_weights, batch)
        return model.dense_layers * layer_s + self._dense_s(model.embedding_weights // 2, batch)

    def _attention_s(self, batch: float) -> float:
        model = self.model
        tokens = batch * min(self.context_tokens, model.most_attended or self.context_tokens)
        cache_s = self._time_s(2 * tokens * model.attention_flops, tokens * self.cache_bytes_per_token / model.layers)
        return self._dense_s(model.attention_weights, batch) + cache_s

    def _dense_s(self, weights: int, batch: float) -> float:
        return self._time_s(2 * batch * weights, weights)

    def _time_s(self, flops: float, read_bytes: float) -> float:
        gpu, share = self.gpu, self.efficiency
        return max(flops / (gpu.tflops * 1e12 * share.compute), 8 * read_bytes / (gpu.memory_rate * share.memory_rate))


def parts(halves: int) -> Iterator[tuple[Part, int]]:
    """Of one layer, each with its half-batch. A GPU computes one at a time, and beside that exchanges one at a time."""
    order: tuple[Part, ...] = ("attention", "dispatch", "experts", "combine")
    return ((part, half) for part in order for half in range(halves))

"""A model of one GPU's decode step: how long each stage computes, what it sends, and the order of the stages.

A stage takes as long as its arithmetic or its reading from memory, whichever is slower. Weights have 8 bits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from zcube.traffic.models.experts import Experts
from zcube.traffic.workloads.moe.hardware import Efficiency, Gpu

Stage = Literal["attention", "dispatch", "experts", "combine"]
BYTES_PER_NUMBER = {"dispatch": 1, "combine": 2}  # tokens go out at 8 bits and come back at 16, as in DeepEP


@dataclass(frozen=True)
class Decoder:
    """One GPU of the cluster. Attention is data-parallel, and the experts are divided among the GPUs.

    A batch is the requests on one GPU.
    """

    model: Experts
    gpu: Gpu
    efficiency: Efficiency
    gpus: int
    context_tokens: int
    cache_bytes_per_token: int

    def largest_batch(self) -> int:
        """Return the largest batch whose caches fit in memory beside the weights."""
        free_bytes = self.gpu.memory * self.efficiency.memory - self.model.weights(self.gpus)
        return max(0, int(free_bytes / (self.context_tokens * self.cache_bytes_per_token)))

    def exchanged_bytes(self, stage: Stage, batch: float) -> float:
        return batch * self.model.top_k * self.model.hidden * BYTES_PER_NUMBER[stage]

    def compute_s(self, stage: Stage, batch: float, popularity: float = 1.0) -> float:
        """Return the compute time of a stage in one layer.

        `popularity` is the share of tokens that go to this GPU's experts, divided by an even share.
        """
        model = self.model
        if stage == "experts":
            weights = model.experts // self.gpus * model.expert_weights
            return self._time_s(2 * batch * model.top_k * popularity * model.expert_weights, weights)
        return self._attention_s(batch) + self._dense_s(model.shared_weights, batch)

    def outside_experts_s(self, batch: float) -> float:
        """Return the compute time of the dense layers and the output layer."""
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
        gpu, efficiency = self.gpu, self.efficiency
        arithmetic_s = flops / (gpu.tflops * 1e12 * efficiency.compute)
        reading_s = 8 * read_bytes / (gpu.memory_rate * efficiency.memory_rate)
        return max(arithmetic_s, reading_s)


def layer_stages(micro_batches: int) -> Iterator[tuple[Stage, int]]:
    """Yield the stages of one layer in order, each with the index of its micro-batch.

    A GPU computes one stage at a time, and in parallel it exchanges data for one stage at a time.
    """
    order: tuple[Stage, ...] = ("attention", "dispatch", "experts", "combine")
    return ((stage, micro_batch) for stage in order for micro_batch in range(micro_batches))

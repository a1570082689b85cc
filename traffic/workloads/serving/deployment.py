"""The instances of a cluster, and what each request asks of them."""

from dataclasses import dataclass

from zcube.traffic.workloads.serving.hardware import Decode, Prefill
from zcube.traffic.workloads.serving.record import Prompt
from zcube.traffic.workloads.serving.sharding import Shard


@dataclass(frozen=True)
class Deployment:
    prefill: Prefill
    decode: Decode
    prefill_units: list[range]
    decode_units: list[range]
    shards: list[Shard]
    token_bytes: int
    prefill_room: int  # tokens, for each instance
    decode_room: int
    by_chunk: bool
    send_cached: bool

    def compute_s(self, tokens: int) -> float:
        return tokens / (self.prefill.tokens_per_s_per_gpu * len(self.prefill_units[0]))

    def piece_count(self, prompt: Prompt) -> int:
        return -((prompt.cached_tokens - prompt.input_tokens) // self.prefill.chunk_tokens) if self.by_chunk else 1

    def piece(self, prompt: Prompt, index: int) -> tuple[float, int]:
        """For one of the pieces in which a cache is sent: the compute before it is ready, and its tokens."""
        new = prompt.input_tokens - prompt.cached_tokens
        size = self.prefill.chunk_tokens if self.by_chunk else new
        done = min(new, (index + 1) * size)
        cached = prompt.cached_tokens if self.send_cached and not index else 0
        return self.compute_s(done), cached + done - index * size

"""The prefill and decode instances of a cluster, and the work that each request gives them."""

from dataclasses import dataclass

from zcube.traffic.workloads.serving.hardware import Decode, Prefill
from zcube.traffic.workloads.serving.record import Prompt
from zcube.traffic.workloads.serving.sharding import Shard


@dataclass(frozen=True)
class Deployment:
    prefill: Prefill
    decode: Decode
    prefill_instances: list[range]
    decode_instances: list[range]
    shards: list[Shard]
    token_bytes: int
    prefill_room: int  # how many tokens of cache one instance can hold
    decode_room: int
    by_chunk: bool  # whether each chunk is sent as soon as it is computed
    send_cached: bool  # whether the tokens that were a prefix hit are sent too

    def compute_s(self, tokens: int) -> float:
        return tokens / (self.prefill.tokens_per_s_per_gpu * len(self.prefill_instances[0]))

    def piece_count(self, prompt: Prompt) -> int:
        """Return the number of pieces in which a prompt's cache is sent."""
        return -((prompt.cached_tokens - prompt.input_tokens) // self.prefill.chunk_tokens) if self.by_chunk else 1

    def piece(self, prompt: Prompt, index: int) -> tuple[float, int]:
        """Return when a piece of the cache is ready, in seconds from the start of prefill, and its size in tokens."""
        new_tokens = prompt.input_tokens - prompt.cached_tokens
        piece_tokens = self.prefill.chunk_tokens if self.by_chunk else new_tokens
        computed_tokens = min(new_tokens, (index + 1) * piece_tokens)
        cached_tokens = prompt.cached_tokens if self.send_cached and index == 0 else 0
        return self.compute_s(computed_tokens), cached_tokens + computed_tokens - index * piece_tokens

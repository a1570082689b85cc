"""Which ranks send a request's cache to which, as in SGLang and in vLLM's NIXL connector.

Tensor parallelism cuts a cache by KV head, and ranks beyond the number of heads hold copies. An MLA cache is one
head, so every rank holds all of it.
"""

from typing import NamedTuple

from zcube.testbed.errors import InputError


class Shard(NamedTuple):
    src_rank: int
    dst_rank: int
    share: float  # of the whole cache


def held_share(heads: int, tp: int) -> float:
    """What each rank holds of a cache."""
    if max(heads, tp) % min(heads, tp):
        raise InputError(f"{heads} KV heads cannot be shared evenly by a tp of {tp}; one must divide the other")
    return 1 / min(heads, tp)


def shards(heads: int, prefill_tp: int, decode_tp: int, by_layers: bool) -> list[Shard]:
    needed = held_share(heads, decode_tp)
    if by_layers:
        return [Shard(src, dst, needed / prefill_tp) for dst in range(decode_tp) for src in range(prefill_tp)]
    if max(prefill_tp, decode_tp) % min(prefill_tp, decode_tp):
        raise InputError(f"of prefill.tp ({prefill_tp}) and decode.tp ({decode_tp}), one must divide the other")
    if decode_tp >= prefill_tp:
        return [Shard(dst // (decode_tp // prefill_tp), dst, needed) for dst in range(decode_tp)]
    # A block of ranks feeds each receiver. Of those that hold the same heads, only the first sends.
    block = prefill_tp // decode_tp
    senders = round(needed / held_share(heads, prefill_tp))
    return [
        Shard(dst * block + turn * block // senders, dst, needed / senders)
        for dst in range(decode_tp)
        for turn in range(senders)
    ]

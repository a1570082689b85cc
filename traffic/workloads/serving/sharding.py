"""Which ranks send a request's cache to which, as in SGLang and in vLLM's NIXL connector.

Tensor parallelism splits a cache by KV head. If there are more ranks than heads, the extra ranks hold copies. With
multi-head latent attention (MLA) the cache counts as one head, so every rank holds all of it.
"""

from typing import NamedTuple

from zcube.testbed.errors import InputError


class Shard(NamedTuple):
    src_rank: int
    dst_rank: int
    share: float  # of the whole cache


def held_share(heads: int, tp: int) -> float:
    """Return the share of a cache that each rank holds."""
    if max(heads, tp) % min(heads, tp):
        raise InputError(f"{heads} KV heads cannot be shared evenly by a tp of {tp}; one must divide the other")
    return 1 / min(heads, tp)


def shards(heads: int, prefill_tp: int, decode_tp: int, by_layers: bool) -> list[Shard]:
    needed_share = held_share(heads, decode_tp)
    if by_layers:
        return [Shard(src, dst, needed_share / prefill_tp) for dst in range(decode_tp) for src in range(prefill_tp)]
    if max(prefill_tp, decode_tp) % min(prefill_tp, decode_tp):
        raise InputError(f"prefill.tp is {prefill_tp} and decode.tp is {decode_tp}; one must divide the other")
    if decode_tp >= prefill_tp:
        return [Shard(dst // (decode_tp // prefill_tp), dst, needed_share) for dst in range(decode_tp)]
    # A block of ranks feeds each receiver. Of the ranks that hold the same heads, only the first sends.
    block = prefill_tp // decode_tp
    senders = round(needed_share / held_share(heads, prefill_tp))
    return [
        Shard(dst * block + sender * block // senders, dst, needed_share / senders)
        for dst in range(decode_tp)
        for sender in range(senders)
    ]

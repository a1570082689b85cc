"""Refuses requests that do not fit in an instance's memory, or that make too many transfers."""

import math
from collections.abc import Sequence

from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_size
from zcube.traffic.models.cache import check_request_size
from zcube.traffic.workloads.base.settings import MAX_TRANSFERS, check_transfer_count
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.record import Prompt

MAX_PASSES = 10**8  # of prefill, or of decode if each step is an event

# Chunks may always make this many transfers. They may make more only if there are at most so many for each request.
_FEW_TRANSFERS = 100_000
_MAX_MEAN_CHUNKS = 1000


def check_transfers(deployment: Deployment, sample: Sequence[Prompt], requests: int) -> None:
    """Refuse `requests` prompts like those of the sample if they make too many transfers."""
    check_transfer_count(requests * len(deployment.last_shards) * deployment.disaggregated)
    chunks = sum(map(deployment.piece_count, sample)) * requests // len(sample)
    transfers = sum(map(deployment.transfer_count, sample)) * requests // len(sample)
    if transfers > _FEW_TRANSFERS and chunks > _MAX_MEAN_CHUNKS * requests:
        limit = f"{_FEW_TRANSFERS:,} for requests of over {_MAX_MEAN_CHUNKS:,} chunks"
    elif transfers > MAX_TRANSFERS:
        limit = f"{MAX_TRANSFERS:,}"
    else:
        return
    raise InputError(
        f"prefill.chunk_tokens={deployment.chunk_tokens:,} cuts each of {requests:,} requests into about "
        f"{chunks / requests:,.1f} chunks, and {transfers:,} transfers are over the limit of {limit}; "
        "raise prefill.chunk_tokens, or lower requests"
    )


def check_passes(deployment: Deployment, prompts: Sequence[Prompt], steps: float) -> None:
    chunks = sum(prompt.input_tokens - prompt.cached_tokens for prompt in prompts) / deployment.chunk_tokens
    if (passes := chunks + (0 if deployment.decodes_smoothly else steps)) > MAX_PASSES:
        raise InputError(
            f"about {passes:.2g} chunks and decode steps are over the limit of {MAX_PASSES:.0e}; "
            "lower requests or their lengths, or raise prefill.chunk_tokens"
        )


def largest_needs(deployment: Deployment, prompts: Sequence[Prompt]) -> tuple[tuple[int, int], tuple[int, int]]:
    """For prefill and for decode: the tokens of the longest request, and the bytes that it takes on a GPU."""
    longest_prompt = max(prompts, key=lambda prompt: prompt.input_tokens)
    longest = max(prompts, key=lambda prompt: prompt.input_tokens + prompt.output_tokens)
    check_request_size(deployment.cache.request_bytes(longest_prompt.input_tokens))
    return (
        (longest_prompt.input_tokens, deployment.prefill_bytes(longest_prompt)),
        (longest.input_tokens + longest.output_tokens, deployment.decode_bytes(longest)),
    )


def check_room(deployment: Deployment, prompts: Sequence[Prompt], has_experts: bool, cache_bits: int) -> None:
    shares = deployment.prefill_share, deployment.decode_share
    sides = list(zip(deployment.pools, shares, largest_needs(deployment, prompts), strict=True))
    for pool, share, (tokens, needed) in sides[not deployment.disaggregated :]:
        if needed > pool.cache_per_gpu:
            side, token_bytes = pool.phase, deployment.cache.token_bytes
            room_tokens = max(0, tokens - math.ceil((needed - pool.cache_per_gpu) / (token_bytes * share)))
            fixed_bytes = deployment.cache.request_bytes(tokens) - tokens * token_bytes
            fixed = f", beside {format_size(fixed_bytes)} of state and windows" if fixed_bytes else ""
            lighter = f"raise {side}.ep, " if has_experts else ""
            lighter += "set cache_bits to 8, " if cache_bits > 8 else ""
            raise InputError(
                f"the longest request has {tokens:,} tokens, and a {side} instance has room for {room_tokens:,} "
                f"({format_size(token_bytes)} each{fixed}, in {format_size(pool.cache_per_gpu)} on each GPU); "
                f"raise {side}.cache_per_gpu, {lighter}or raise {side}.tp if the model does not use MLA"
            )

"""Counts how much of each prompt repeats the beginning of an earlier prompt."""

import math
from collections.abc import Iterable

from zcube.traffic.traces.reader import Request


class PrefixCache:
    """One unlimited cache for the whole cluster. It gives an upper bound on what prefix caching can save."""

    def __init__(self, block_tokens: int | None, blocks: Iterable[int] = ()) -> None:
        self.blocks = set(blocks)
        self._block_tokens = block_tokens

    def admit(self, request: Request) -> int:
        """Adds a request's blocks to the cache, and returns how many of its tokens were already cached."""
        count, before = len(request.blocks), len(self.blocks)
        self.blocks.update(request.blocks)
        hits = count - (len(self.blocks) - before)
        if self._block_tokens and abs(count - math.ceil(request.input_tokens / self._block_tokens)) <= 1:
            return min(request.input_tokens, hits * self._block_tokens)
        # The format's block size is unknown or does not fit this request, so count in proportion.
        return hits * request.input_tokens // max(1, count)

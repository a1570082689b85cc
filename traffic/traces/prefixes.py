"""How much of each prompt an earlier one has already shown."""

import math
from collections.abc import Iterable

from zcube.traffic.traces.reader import Request


class PrefixCache:
    """One cache for the whole cluster, which never forgets: the most that prefix caching could save."""

    def __init__(self, block_tokens: int | None, blocks: Iterable[int] = ()) -> None:
        self.blocks = set(blocks)
        self._block_tokens = block_tokens

    def admit(self, request: Request) -> int:
        """Returns the tokens that were there already."""
        count, before = len(request.blocks), len(self.blocks)
        self.blocks.update(request.blocks)
        hits = count - (len(self.blocks) - before)
        if self._block_tokens and abs(count - math.ceil(request.input_tokens / self._block_tokens)) <= 1:
            return min(request.input_tokens, hits * self._block_tokens)
        return hits * request.input_tokens // max(1, count)  # its blocks are not the size that its format's are

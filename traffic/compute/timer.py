"""The compute time of one pass of a worker through the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from zcube.traffic.compute.curves import Parts
from zcube.traffic.compute.layout import Layout


class Work(NamedTuple):
    """A piece of a prompt and the tokens before it, or a batch of requests to decode and their mean length."""

    tokens: float
    context: float


class PassTimes(NamedTuple):
    """Seconds, for all the layers together."""

    attention_s: float  # everything in a layer that comes before its dispatch
    experts_s: float
    outside_s: float  # what no exchange can overlap


@dataclass(frozen=True)
class PassTimer:
    layout: Layout
    parts: Parts
    factor: float = 1.0  # of all the times of `parts`
    pass_s: float = 0.0  # what the host adds to each pass
    token_s: float = 0.0  # and for each token of its busiest instance

    def slowed(self, factor: float) -> "PassTimer":
        return replace(self, factor=self.factor * factor, pass_s=self.pass_s * factor, token_s=self.token_s * factor)

    def attention_s(self, works: Sequence[Work]) -> float:
        """One instance's attention. Its requests share the kernels, so the cost of starting those counts once."""
        attention = self.parts.attention
        total_s = sum(attention(*work) for work in works)
        if len(works) > 1:
            total_s -= (len(works) - 1) * min(attention(1, 0), total_s / len(works))
        return self.factor * total_s

    def times(self, attention_s: float, busiest: Work, all_tokens: float, popularity: float = 1.0) -> PassTimes:
        """The worker waits for its slowest instance, which has that attention and that work in all.

        `popularity` is the share of `all_tokens` that goes to the busiest GPU's experts, divided by an even share.
        """
        parts, factor = self.parts, self.factor
        rest_s = parts.dense(*busiest) + parts.collectives(max(1.0, all_tokens / self.layout.dp), 0)
        return PassTimes(
            attention_s + factor * rest_s,
            factor * parts.experts(all_tokens * popularity, 0),
            factor * parts.outside(*busiest) + self.pass_s + self.token_s * busiest.tokens,
        )

    def even_times(self, works: Sequence[Work], popularity: float = 1.0) -> PassTimes:
        """The times if every instance has this work."""
        each = Work(sum(work.tokens for work in works), works[0].context)
        return self.times(self.attention_s(works), each, each.tokens * self.layout.dp, popularity)

"""When requests arrive. Each pattern gives bursts: a time as a share of the span, and how many arrive."""

import itertools
import math
import random

# Later than this, a double has too few digits left for a short transfer's duration.
LATEST_START_S = 1e6

Bursts = list[tuple[float, int]]


def poisson(requests: int, mean_burst: float, rng: random.Random) -> Bursts:
    """Bursts of geometric size at Poisson times which, given their number, are uniform over the span."""
    sizes = [1]
    for _ in range(requests - 1):
        if rng.random() < 1 / mean_burst:
            sizes.append(1)
        else:
            sizes[-1] += 1
    times = sorted([0.0, *(rng.random() for _ in sizes[1:])])
    return list(zip(times, sizes, strict=True))


def synchronised(requests: int, senders: int) -> Bursts:
    rounds = math.ceil(requests / senders)
    return [(turn * senders / requests, min(senders, requests - turn * senders)) for turn in range(rounds)]


def recorded(times_s: list[float]) -> Bursts:
    """A trace's own pattern, squeezed or stretched to the span."""
    ticks = [(time_s - times_s[0], len(list(same))) for time_s, same in itertools.groupby(times_s)]
    # The span runs one mean gap past the last arrival, as it does in the other patterns.
    span_s = ticks[-1][0] * len(ticks) / (len(ticks) - 1) if len(ticks) > 1 else 1.0
    return [(time_s / span_s, count) for time_s, count in ticks]

"""Patterns of request arrivals.

Each pattern returns a list of bursts. A burst is a time, as a share of the whole span of arrivals, and the number of
requests that arrive at that time.
"""

import itertools
import math
import random

# After this time, a float is not precise enough to add a short transfer's duration to its start.
LATEST_START_S = 1e6

Bursts = list[tuple[float, int]]


def poisson(requests: int, mean_burst: float, rng: random.Random) -> Bursts:
    """Return bursts that arrive as a Poisson process, with geometrically distributed sizes.

    Once the number of bursts is known, the times of a Poisson process are uniform over the span.
    """
    sizes = [1]
    for _ in range(requests - 1):
        if rng.random() < 1 / mean_burst:
            sizes.append(1)
        else:
            sizes[-1] += 1
    times = sorted([0.0, *(rng.random() for _ in sizes[1:])])
    return list(zip(times, sizes, strict=True))


def synchronised(requests: int, senders: int) -> Bursts:
    """Return evenly spaced bursts, each with one request for every sender."""
    rounds = math.ceil(requests / senders)
    return [(turn * senders / requests, min(senders, requests - turn * senders)) for turn in range(rounds)]


def recorded(times_s: list[float]) -> Bursts:
    """Return a trace's arrival times as bursts, scaled to fit the span."""
    ticks = [(time_s - times_s[0], len(list(same))) for time_s, same in itertools.groupby(times_s)]
    # The span ends one mean gap after the last arrival, as it does in the other patterns.
    span_s = ticks[-1][0] * len(ticks) / (len(ticks) - 1) if len(ticks) > 1 else 1.0
    return [(time_s / span_s, count) for time_s, count in ticks]

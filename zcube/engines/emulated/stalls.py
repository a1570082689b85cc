"""Measures the time that queue pairs lost to the machine.

Emulated cables have no delay. So while a queue pair has data to send, some port on its route must be sending at its
full rate, or be paused: that port is its bottleneck. Any time for which no port accounts was lost to the machine.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Spans(NamedTuple):
    """When and where queue pairs were sending. Each array has a row for each leg."""

    first: Indices  # the first interval between two samples that it spans whole
    end: Indices  # the interval after the last such
    ports: Indices  # leg × hop; a short route repeats a port


def stalled_s(spans: Spans, intervals_s: Floats, busy_s: Floats, frame_s: Floats) -> Floats:
    """For each leg, how much of its intervals its bottlenecks do not account for.

    `busy_s` is how long each port sent or was paused in each interval, and `frame_s` is the time of its full frame.

    A leg's bottleneck moves, so this finds the sequence of ports that accounts for the most time. Counters move a whole
    frame at a time, and hopping between two busy ports could collect their rounding errors. So the search charges a
    frame's time for each move, which is then left out of the result.
    """
    move_s = frame_s[spans.ports].max(axis=1, keepdims=True)
    score_s, accounted_s = np.zeros((2, *spans.ports.shape))  # of the best sequence that ends at each hop
    for interval, by_port in enumerate(busy_s):
        legs = np.flatnonzero((spans.first <= interval) & (interval < spans.end))
        scores, accounted, sent = score_s[legs], accounted_s[legs], by_port[spans.ports[legs]]
        best = scores.argmax(axis=1, keepdims=True)
        after_move = np.take_along_axis(scores, best, axis=1) - move_s[legs]
        moved = after_move > scores
        score_s[legs] = np.where(moved, after_move, scores) + sent
        accounted_s[legs] = np.where(moved, np.take_along_axis(accounted, best, axis=1), accounted) + sent
    best = score_s.argmax(axis=1, keepdims=True)
    return np.asarray(watched_s(spans, intervals_s) - np.take_along_axis(accounted_s, best, axis=1)[:, 0])


def watched_s(spans: Spans, intervals_s: Floats) -> Floats:
    """For each leg, the length of the intervals that it spans whole."""
    elapsed_s = np.concatenate([[0.0], np.cumsum(intervals_s)])
    return np.asarray(elapsed_s[spans.end] - elapsed_s[spans.first])

"""Reads a whole trace once, to check every row and collect statistics. It keeps only eight bytes for each row."""

from array import array
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.errors import InputError
from zcube.traffic.traces.layout import Layout
from zcube.traffic.traces.prefixes import PrefixCache
from zcube.traffic.traces.reader import Trace, open_trace

MAX_ROWS = 40_000_000
MAX_BLOCKS = 2_000_000  # the number of blocks that are remembered in order to count repeated prefixes
_TICK_SAMPLE = 1_000_000
_YEAR_S = 365 * 86_400
_LONGEST_S = 50 * _YEAR_S


@dataclass(frozen=True)
class Survey:
    layout: Layout
    times_s: NDArray[np.float64]  # sorted
    inputs: Counter[int]  # how many requests have each length
    outputs: Counter[int]
    failed: int
    commented: int  # the number of rows that are commented out
    in_order: bool
    repeated_share: float | None  # the share of input tokens that repeat an earlier prefix
    repeats_counted: int  # the number of requests over which that share was counted

    @property
    def tick_s(self) -> float | None:
        """The usual gap between distinct times, if the log's clock is so coarse that many requests share a time."""
        gaps_s = np.diff(self.times_s[:_TICK_SAMPLE])
        steps_s = gaps_s[gaps_s > 0]
        return round(float(np.median(steps_s)), 6) if 0 < len(steps_s) < 0.75 * len(gaps_s) else None


def survey(trace: Trace) -> Survey:
    """Surveys a trace. The last result is cached until the file changes, because a sweep asks for it at each point."""
    stamp = None
    with suppress(OSError):
        status = trace.path.stat()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _survey(trace, stamp)


@lru_cache(maxsize=1)
def _survey(trace: Trace, stamp: object) -> Survey:
    times_s = array("d")
    inputs: Counter[int] = Counter()
    outputs: Counter[int] = Counter()
    failed = repeated = counted = counted_tokens = 0
    with open_trace(trace) as (layout, requests, table):
        cache = PrefixCache(layout.format.block_tokens)
        for request in requests:
            if request is None:
                failed += 1
                continue
            times_s.append(request.time_s)
            inputs[request.input_tokens] += 1
            outputs[request.output_tokens] += 1
            if request.blocks and len(cache.blocks) < MAX_BLOCKS:
                repeated += cache.admit(request)
                counted, counted_tokens = counted + 1, counted_tokens + request.input_tokens
            if len(times_s) > MAX_ROWS:
                raise InputError(f"it is over the limit of {MAX_ROWS:,} requests; cut it into parts")
        if not times_s:
            raise InputError(f"all its {failed:,} requests failed (they have no output tokens); give another trace")
        ordered = np.frombuffer(times_s)
        if np.ptp(ordered) > _LONGEST_S:
            raise InputError(
                f"its times span {np.ptp(ordered) / _YEAR_S:,.0f} years; check that they are all in one unit, "
                "and set time_unit"
            )
    in_order = bool((ordered[:-1] <= ordered[1:]).all())
    ordered.sort()
    share = repeated / counted_tokens if counted else None
    return Survey(
        layout, ordered, inputs, outputs, failed, table.commented_rows if table else 0, in_order, share, counted
    )

"""A flow's slowdown: its completion time, divided by the time that it would take alone on the same fabric."""

import math

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.io.result_model import ResultModel

MOST_GROUPS = 20
FLOWS_PER_GROUP = 100  # at least, unless there are fewer in all

Floats = NDArray[np.float64]


class Slowdowns(ResultModel):
    """Of the flows of some range of sizes. A value is None if it depends on a flow that never ended."""

    flows: int
    min_bytes: int
    max_bytes: int
    p50: float | None
    p95: float | None
    p99: float | None


class FlowSlowdown(Slowdowns):
    by_size: list[Slowdowns]


def flow_slowdown(sizes_bytes: Floats, slowdowns: Floats) -> FlowSlowdown | None:
    """The groups are of about equal counts, but flows of one size stay together. What never ended is infinite."""
    if not len(sizes_bytes):
        return None
    order = np.argsort(sizes_bytes, kind="stable")
    sizes, slowdowns = sizes_bytes[order], slowdowns[order]
    count = min(MOST_GROUPS, max(1, len(sizes) // FLOWS_PER_GROUP))
    largest = sizes[np.arange(1, count + 1) * len(sizes) // count - 1]
    ends = np.unique(np.searchsorted(sizes, largest, side="right"))[:-1]
    groups = map(_group, np.split(sizes, ends), np.split(slowdowns, ends))
    return FlowSlowdown(**dict(_group(sizes, slowdowns)), by_size=list(groups))


def _group(sizes: Floats, slowdowns: Floats) -> Slowdowns:
    """Uses the nearest rank, so a percentile is some flow's own slowdown."""
    found = np.quantile(slowdowns, (0.5, 0.95, 0.99), method="inverted_cdf").tolist()
    p50, p95, p99 = (value if math.isfinite(value) else None for value in found)
    return Slowdowns(flows=len(sizes), min_bytes=int(sizes[0]), max_bytes=int(sizes[-1]), p50=p50, p95=p95, p99=p99)

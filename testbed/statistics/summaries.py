"""Means, quantiles and intervals of completion times."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from zcube.testbed.io.wording import counted

BATCHES = 10
_STUDENT_T_95 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # from 1 degree of freedom
P99_NEEDS = 1000  # transfers, for ten of them to lie beyond it


def describe(durations_s: Sequence[float | None]) -> dict[str, Any]:
    """An unfinished transfer counts as the slowest of all, so any figure that depends on one is None."""
    ordered = sorted(math.inf if duration is None else duration for duration in durations_s)
    figures = dict.fromkeys(("mean", "p50", "p99", "max"), math.inf)
    if ordered:
        figures = {name: _quantile(ordered, share) for name, share in (("p50", 0.5), ("p99", 0.99), ("max", 1))}
        figures = {"mean": math.fsum(ordered) / len(ordered)} | figures
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}


def describe_with_interval(durations_s: Sequence[float | None]) -> dict[str, Any]:
    """Of durations in order of time."""
    finished_s = [duration for duration in durations_s if duration is not None]
    interval = mean_interval(finished_s) if len(finished_s) == len(durations_s) else None
    return describe(durations_s) | {"mean_ci95": interval and (max(0.0, interval[0]), interval[1])}


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """A 95% interval for the mean of values in order of time, or None if they are too few.

    Transfers that overlap slow each other, so they are not independent samples. The means of long
    runs of them nearly are: this is the method of batch means.
    """
    if len(values) < BATCHES:
        return None
    means = [batch.mean() for batch in np.array_split(np.asarray(values), BATCHES)]
    mean, half = float(np.mean(values)), _half_width(means)
    return mean - half, mean + half


def sample_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """A 95% interval for the mean of independent values, such as one from each seed."""
    if len(values) < 2:
        return None
    mean, half = float(np.mean(values)), _half_width(values)
    return mean - half, mean + half


def _half_width(values: Sequence[float]) -> float:
    freedom = len(values) - 1
    # Past the table, the first terms of Fisher's expansion are within 0.2%.
    t = _STUDENT_T_95[freedom - 1] if freedom <= len(_STUDENT_T_95) else 1.96 + 2.372 / freedom + 2.823 / freedom**2
    return t * float(np.std(values, ddof=1)) / math.sqrt(len(values))


def p99_caveat(samples: int, noun: str = "transfer") -> str | None:
    if not 0 < samples < P99_NEEDS:
        return None
    if samples <= 100:
        return f"With {counted(samples, noun)}, P99 is little more than the slowest one."
    return f"With {samples} {noun}s, P99 rests on the slowest {samples // 100 + 1}; it needs about {P99_NEEDS:,}."


def _quantile(ordered: Sequence[float], share: float) -> float:
    position = share * (len(ordered) - 1)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    return high if math.isinf(high) else low + (high - low) * (position % 1)

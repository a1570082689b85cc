"""Means, quantiles and confidence intervals of durations."""

import math
from collections.abc import Sequence

import numpy as np

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.wording import counted

BATCHES = 10
P99_NEEDS = 1000  # samples, for ten of them to lie beyond it

Interval = tuple[float, float]


class Durations(ResultModel):
    """In seconds. A value is None if there are no samples, or if it depends on one that never ended."""

    mean: float | None
    p50: float | None
    p99: float | None
    max: float | None


class DurationsWithInterval(Durations):
    mean_ci95: Interval | None


def describe(durations_s: Sequence[float | None]) -> Durations:
    """None stands for something that never ended, which counts as the slowest of all."""
    if not durations_s:
        return Durations(mean=None, p50=None, p99=None, max=None)
    ordered = _ordered(durations_s)
    return Durations(
        mean=_finite(math.fsum(ordered) / len(ordered)),
        p50=_finite(_quantile(ordered, 0.5)),
        p99=_finite(_quantile(ordered, 0.99)),
        max=_finite(ordered[-1]),
    )


def percentile(durations_s: Sequence[float | None], percent: float) -> float | None:
    """As in `describe`. There must be at least one duration."""
    return _finite(_quantile(_ordered(durations_s), percent / 100))


def describe_with_interval(durations_s: Sequence[float | None]) -> DurationsWithInterval:
    """As `describe`, with a 95% interval for the mean. The durations must be in order of time."""
    finished_s = [duration for duration in durations_s if duration is not None]
    interval = mean_interval(finished_s) if len(finished_s) == len(durations_s) else None
    return DurationsWithInterval(
        **dict(describe(durations_s)), mean_ci95=interval and (max(0.0, interval[0]), interval[1])
    )


def mean_interval(values: Sequence[float]) -> Interval | None:
    """A 95% interval for the mean of values in order of time, or None if they are too few.

    Transfers that overlap slow each other, so they are not independent samples. The means of long
    runs of them nearly are: this is the method of batch means.
    """
    if len(values) < BATCHES:
        return None
    means = [batch.mean() for batch in np.array_split(np.asarray(values), BATCHES)]
    mean, half = float(np.mean(values)), _half_width(means)
    return mean - half, mean + half


def difference_interval(values: Sequence[float], others: Sequence[float]) -> Interval | None:
    """As `mean_interval`, for the difference between the means of two independent series."""
    first, second = mean_interval(values), mean_interval(others)
    if not first or not second:
        return None
    difference, half = (sum(first) - sum(second)) / 2, math.hypot(first[1] - first[0], second[1] - second[0]) / 2
    return difference - half, difference + half


def sample_interval(values: Sequence[float]) -> Interval | None:
    """A 95% interval for the mean of independent values, such as one from each seed."""
    if len(values) < 2:
        return None
    mean, half = float(np.mean(values)), _half_width(values)
    return mean - half, mean + half


def p99_caveat(samples: int, noun: str = "transfer") -> str | None:
    """A warning if there are too few samples for a 99th percentile."""
    if not 0 < samples < P99_NEEDS:
        return None
    if samples <= 100:
        return f"With {counted(samples, noun)}, P99 is little more than the slowest one."
    return f"With {samples} {noun}s, P99 rests on the slowest {samples // 100 + 1}; it needs about {P99_NEEDS:,}."


def _half_width(values: Sequence[float]) -> float:
    from scipy.special import stdtrit  # Student's t quantile; scipy.stats takes several times as long to load

    return float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(len(values))


def _ordered(durations_s: Sequence[float | None]) -> list[float]:
    return sorted(math.inf if duration is None else duration for duration in durations_s)


def _quantile(ordered: Sequence[float], share: float) -> float:
    """Linear interpolation, as numpy's, which would give NaN beside an infinite value."""
    position = share * (len(ordered) - 1)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    return high if math.isinf(high) else low + (high - low) * (position % 1)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None

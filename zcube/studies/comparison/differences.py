"""The difference between two runs' mean times, with its interval."""

from typing import NamedTuple

import numpy as np
import pandas

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.statistics.ranking import RESOLUTION
from zcube.testbed.statistics.summaries import Interval, difference_interval, mean_interval


class Times(NamedTuple):
    """What one workload's transfers or requests took on one fabric. Both are indexed by id, in order of time."""

    seconds: pandas.Series  # NaN for what never ended
    identity: pandas.DataFrame  # if two runs agree on this, they had the same traffic


class Change(ResultModel):
    """Each value is None if it depends on something that never ended."""

    baseline_s: float | None
    mean_s: float | None
    samples: int
    paired: bool
    relative: float | None = None  # the change in the mean, over the baseline's
    ci95: Interval | None = None
    clear: bool = False  # over RESOLUTION, and its interval excludes zero


def change(before: Times, after: Times) -> Change:
    """The same transfers are compared pair by pair, which cancels the luck of their sizes."""
    paired = before.identity.sort_index().equals(after.identity.sort_index())
    baseline_s, mean_s = (_mean(times.seconds) for times in (before, after))
    found = Change(baseline_s=baseline_s, mean_s=mean_s, samples=len(after.seconds), paired=paired)
    if not baseline_s or mean_s is None:
        return found
    old, new = before.seconds / baseline_s, after.seconds / baseline_s
    interval = (
        mean_interval((new[old.index] - old).tolist()) if paired else difference_interval(new.tolist(), old.tolist())
    )
    relative = mean_s / baseline_s - 1
    clear = abs(relative) > RESOLUTION and bool(interval and interval[0] * interval[1] > 0)
    return found.model_copy(update={"relative": relative, "ci95": interval, "clear": clear})


def _mean(seconds: pandas.Series) -> float | None:
    mean = float(np.mean(seconds.to_numpy(float))) if len(seconds) else np.nan
    return None if np.isnan(mean) else mean

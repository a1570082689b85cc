"""Ranks fabrics by the times that they took for the same things."""

import math
from collections.abc import Mapping
from statistics import fmean

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.wording import percent
from zcube.testbed.statistics.summaries import Interval, mean_interval

# Smaller differences are within what emulation resolves, so they are called a tie however steady they are.
RESOLUTION = 0.03


class Difference(ResultModel):
    """How much longer a fabric took than the fastest one."""

    relative: float
    ci95: Interval | None
    clear: bool  # over RESOLUTION, and its interval excludes zero


class Ranking(ResultModel):
    """Fabrics are named by their labels. With fewer than two to compare, there is no fastest."""

    fastest: str | None  # the lowest mean, even in a tie
    winners: list[str]  # the fastest, and those that are not clearly slower
    differences: dict[str, Difference]

    def clear_gaps(self) -> list[str]:
        """A phrase for each fabric that is clearly slower than the fastest."""
        return [f"{label} took {percent(gap.relative)} longer" for label, gap in self.differences.items() if gap.clear]

    def leaders(self) -> list[str]:
        """The winners, but for any that was on average slower than a fabric that is clearly slower."""
        least = min((gap.relative for gap in self.differences.values() if gap.clear), default=math.inf)
        return [label for label in self.winners if label == self.fastest or self.differences[label].relative < least]

    def unclear_gaps(self) -> str:
        """A sentence, after a space, for each winner that is not a leader."""
        return "".join(
            f" {label} took {percent(self.differences[label].relative)} longer, but its times vary too much to be sure."
            for label in self.winners
            if label not in self.leaders()
        )


def rank(times_s: Mapping[str, Mapping[int, float]]) -> Ranking:
    """Every fabric has a time for the same ids, so differences are taken pair by pair."""
    if len(times_s) < 2:
        return Ranking(fastest=None, winners=[], differences={})
    fastest = min(times_s, key=lambda label: fmean(times_s[label].values()))
    differences = {label: _difference(times_s[label], times_s[fastest]) for label in times_s if label != fastest}
    winners = [label for label in times_s if label == fastest or not differences[label].clear]
    return Ranking(fastest=fastest, winners=winners, differences=differences)


def _difference(slower_s: Mapping[int, float], fastest_s: Mapping[int, float]) -> Difference:
    mean_s = fmean(fastest_s.values())
    gaps = [(time_s - fastest_s[key]) / mean_s for key, time_s in slower_s.items()]
    relative, interval = sum(gaps) / len(gaps), mean_interval(gaps)
    return Difference(
        relative=relative, ci95=interval, clear=relative > RESOLUTION and (not interval or interval[0] > 0)
    )

"""Counts the bytes that each port has sent, at even intervals of a run whose length is not known beforehand."""

from typing import NamedTuple

import numpy as np

from zcube.testbed.model.bulk import Floats

MOST_INTERVALS = 128
FEWEST_INTERVALS = 8
MAX_CELLS = 500_000  # intervals × ports


class LinkUse(NamedTuple):
    times_s: Floats  # from zero, at even intervals but for the last
    sent_bytes: Floats  # time × port: the payload so far


class LinkUseCounter:
    """Between two readings, the rates are taken to be constant. Whenever it is full, its intervals double."""

    def __init__(self, ports: int) -> None:
        self.next_s = 0.0  # a reading before this time matters only as the start of the next stretch
        self._most = max(FEWEST_INTERVALS, min(MOST_INTERVALS, MAX_CELLS // ports // 2 * 2))
        self._step_s = 0.0
        self._kept = [np.zeros(ports)]  # at 0, one step, two steps, …
        self._latest = 0.0, self._kept[0]

    def add(self, time_s: float, sent_bytes: Floats) -> None:
        before_s, before = self._latest
        self._latest = time_s, sent_bytes
        if time_s <= before_s:
            return
        self._step_s = self._step_s or time_s / self._most
        while time_s >= (self._most + 1) * self._step_s:
            self._kept, self._step_s = self._kept[::2], 2 * self._step_s
        while (next_s := len(self._kept) * self._step_s) <= time_s:
            self._kept.append(before + (sent_bytes - before) * max(0.0, (next_s - before_s) / (time_s - before_s)))
        self.next_s = next_s

    def result(self) -> LinkUse:
        """A last interval that is very short is joined to the one before it."""
        end_s, totals = self._latest
        kept = [sent for index, sent in enumerate(self._kept) if not index or (index + 0.1) * self._step_s < end_s]
        return LinkUse(np.append(np.arange(len(kept)) * self._step_s, end_s), np.array([*kept, totals]))

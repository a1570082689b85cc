"""Keeps how far every queue pair had got at each sample, since which transfers are slowest is known only at the end."""

import heapq
import math
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.measurements import RateSample
from zcube.testbed.model.outcome import Leg, Outcome

SLOWEST = 8

_MAX_SAMPLES = 1000
_MAX_CELLS = 4_000_000  # samples × queue pairs


class _Sample(NamedTuple):
    time_s: float
    numbers: NDArray[Any]
    delivered_bytes: NDArray[Any]
    allowed_bps: NDArray[Any]


class RateHistory:
    """Whenever it is full, it drops every second sample and takes half as many."""

    def __init__(self, nic_bps: float) -> None:
        self._nic_bps = nic_bps
        self._legs: list[Leg] = []  # these four are by the queue pair's number
        self._starts_s, self._ends_s, self._delivered_bytes = array("d"), array("d"), array("d")
        self._samples: list[_Sample] = []
        self._cells, self._stride, self._offered = 0, 1, 0

    def begin(self, leg: Leg, time_s: float) -> int:
        """A queue pair starts to carry that leg. Returns its number."""
        self._legs.append(leg)
        self._starts_s.append(time_s)
        self._ends_s.append(math.inf)
        self._delivered_bytes.append(0.0)
        return len(self._legs) - 1

    def end(self, number: int, time_s: float, delivered_bytes: float) -> None:
        self._ends_s[number], self._delivered_bytes[number] = time_s, delivered_bytes

    def wants_sample(self) -> bool:
        """Call it once at every time when a sample could be taken."""
        self._offered += 1
        return (self._offered - 1) % self._stride == 0

    def add_sample(
        self, time_s: float, numbers: NDArray[Any], delivered_bytes: NDArray[Any], allowed_bps: NDArray[Any]
    ) -> None:
        self._samples.append(_Sample(time_s, numbers, delivered_bytes, allowed_bps))
        self._cells += len(numbers)
        if len(self._samples) > _MAX_SAMPLES or (self._cells > _MAX_CELLS and len(self._samples) > 2):
            self._samples, self._stride = self._samples[::2], 2 * self._stride
            self._cells = sum(len(sample.numbers) for sample in self._samples)

    def of_slowest(self, outcomes: Sequence[Outcome]) -> list[RateSample]:
        """The rates of the transfers that took longest, or never ended."""
        sent = (outcome for outcome in outcomes if outcome.legs)
        slowest = heapq.nlargest(SLOWEST, sent, key=lambda outcome: outcome.completion_s or math.inf)
        owners = {leg: outcome for outcome in slowest for leg in outcome.legs}
        numbers: dict[Outcome, list[int]] = {outcome: [] for outcome in slowest}
        for number, leg in enumerate(self._legs):
            if leg in owners:
                numbers[owners[leg]].append(number)
        return [rate for outcome, own in numbers.items() if own for rate in self._rates(outcome.transfer.id, own)]

    def _rates(self, transfer: int, numbers: list[int]) -> Iterator[RateSample]:
        before_s, before_bytes = min(self._starts_s[number] for number in numbers), 0.0
        end_s = max(self._ends_s[number] for number in numbers)
        for time_s, sampled, delivered_bytes, allowed_bps in self._samples:
            if not before_s < time_s < end_s:
                continue
            own = np.isin(sampled, numbers)
            ended = (number for number in set(numbers) - set(sampled[own].tolist()) if self._starts_s[number] < time_s)
            total = float(delivered_bytes[own].sum()) + sum(self._delivered_bytes[number] for number in ended)
            allowed = min(self._nic_bps, float(allowed_bps[own].sum()))
            yield RateSample(transfer, before_s, time_s, 8 * (total - before_bytes) / (time_s - before_s), allowed)
            before_s, before_bytes = time_s, total
        if before_s < end_s < math.inf:
            rest = max(0.0, sum(self._delivered_bytes[number] for number in numbers) - before_bytes)
            yield RateSample(transfer, before_s, end_s, 8 * rest / (end_s - before_s), None)

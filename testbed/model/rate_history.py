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


class _Cells(NamedTuple):
    """A row for each queue pair in each sample."""

    samples: NDArray[Any]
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
        table = self._table([number for own in numbers.values() for number in own])
        return [
            rate for outcome, own in numbers.items() if own for rate in self._rates(outcome.transfer.id, own, table)
        ]

    def _table(self, numbers: list[int]) -> _Cells:
        """What the samples have of these queue pairs."""
        if not self._samples:
            return _Cells(*(np.zeros(0, int),) * 4)
        _, *columns = zip(*self._samples, strict=True)
        samples = np.repeat(np.arange(len(self._samples), dtype=np.int32), list(map(len, columns[0])))
        wanted = np.isin(np.concatenate(columns[0]), numbers)
        return _Cells(samples[wanted], *(np.concatenate(column)[wanted] for column in columns))

    def _rates(self, transfer: int, numbers: list[int], table: _Cells) -> Iterator[RateSample]:
        times_s = np.array([sample.time_s for sample in self._samples])
        delivered, allowed = np.zeros(len(times_s)), np.zeros(len(times_s))
        for number in numbers:
            own = table.numbers == number
            so_far = np.where(times_s > self._ends_s[number], self._delivered_bytes[number], 0.0)
            if own.any():
                so_far[table.samples[own][-1] + 1 :] = self._delivered_bytes[number]
            so_far[table.samples[own]] = table.delivered_bytes[own]
            delivered += so_far
            allowed[table.samples[own]] += table.allowed_bps[own]
        before_s, before_bytes = min(self._starts_s[number] for number in numbers), 0.0
        end_s = max(self._ends_s[number] for number in numbers)
        during = (before_s < times_s) & (times_s < end_s)
        points = np.column_stack([times_s, delivered, np.minimum(allowed, self._nic_bps)])[during].tolist()
        if before_s < end_s < math.inf:
            points.append([end_s, sum(self._delivered_bytes[number] for number in numbers), None])
        for time_s, total_bytes, allowed_bps in points:
            delivered_bps = 8 * max(0.0, total_bytes - before_bytes) / (time_s - before_s)
            yield RateSample(transfer, before_s, time_s, delivered_bps, allowed_bps)
            before_s, before_bytes = time_s, total_bytes

"""Keeps a series of samples within a fixed size."""

from typing import Generic, TypeVar

T = TypeVar("T")

MAX_SAMPLES = 1000
MAX_CELLS = 2_000_000  # samples × ports


class ThinnedSamples(Generic[T]):
    """Evenly spaced samples of all ports. Whenever it is full, it drops every second one and takes half as many."""

    def __init__(self, ports: int, most: int = MAX_SAMPLES) -> None:
        self.kept: list[T] = []
        self._limit = max(2, min(most, MAX_CELLS // ports))
        self._stride = 1
        self._offered = 0

    def add(self, sample: T) -> None:
        if self._offered % self._stride == 0:
            self.kept.append(sample)
        self._offered += 1
        if len(self.kept) > self._limit:
            self.kept = self.kept[::2]
            self._stride *= 2

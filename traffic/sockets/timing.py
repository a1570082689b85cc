"""The clock of a run with real packets, and the record of how promptly its senders acted."""

import select
import time

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.outcome import Leg


class Clock:
    """Converts the machine's time into the scenario's real time. It can jump over periods in which nothing is sent."""

    def __init__(self, stretch: float) -> None:
        self._stretch = stretch
        self._anchors = [(time.monotonic(), 0.0)]

    def now_s(self) -> float:
        clock_s, real_s = self._anchors[-1]
        return real_s + (time.monotonic() - clock_s) / self._stretch

    def jump_to(self, real_s: float) -> None:
        self._anchors.append((time.monotonic(), real_s))

    def real_s(self, clock_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert past readings of time.monotonic()."""
        clocks, reals = np.array(self._anchors).T
        latest = np.maximum(0, np.searchsorted(clocks, clock_s, side="right") - 1)
        return np.asarray(reals[latest] + (clock_s - clocks[latest]) / self._stretch)


class SendingLog:
    """How promptly a carrier of real packets started its legs, and noticed their ends."""

    def __init__(self, stretch: float) -> None:
        self.clock = Clock(stretch)
        self.start_delays_s: list[float] = []  # on the machine's clock
        self.posted_s: dict[Leg, float] = {}  # when each leg was handed to its sender, in real time
        self.stray_frames = 0  # an upper bound on the frames that stopped legs have left in the fabric
        self._absences_squared = 0.0
        self._began = self._awake_since = time.monotonic()

    def poll(self, epoll: "select.epoll", timeout_s: float) -> list[tuple[int, int]]:
        """Wait for events, and note for how long nobody was waiting for them."""
        before = time.monotonic()
        events = epoll.poll(timeout_s)
        after = time.monotonic()
        overslept = max(0.0, after - before - timeout_s - 0.001)
        self._absences_squared += (before - self._awake_since + overslept) ** 2
        self._awake_since = after
        return events

    def mean_notice_delay_s(self) -> float:
        """How long, on average, the carrier would take to notice data that arrived at a random moment."""
        return self._absences_squared / 2 / (self._awake_since - self._began or 1.0)

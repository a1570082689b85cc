"""Carries each leg of a transfer as one write of Mooncake's."""

import math
import time
from collections.abc import Callable

from zcube.testbed.errors import MachineError
from zcube.testbed.model.events import Change
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.mooncake.processes import MooncakeProcesses
from zcube.traffic.sockets.timing import SendingLog

_TICK_S = 0.01
_WATCH_INTERVAL_S = 0.2


class MooncakeCarrier:
    """`watch` is called a few times a second, and may raise to end the run. So does `patience_s` with no leg ending."""

    def __init__(
        self, processes: MooncakeProcesses, scale: Scale, watch: Callable[[], None], patience_s: float, skip_idle: bool
    ) -> None:
        self._processes, self._scale, self._watch = processes, scale, watch
        self._patience_s, self._skip_idle = patience_s, skip_idle
        self._legs: dict[int, Leg] = {}  # by the number of their piece
        self._heard_s = self._watched_s = time.monotonic()
        self.log = SendingLog(scale.stretch)

    def start(self, leg: Leg) -> None:
        if not self._legs:
            self._heard_s = time.monotonic()
        self._legs[self._processes.send(leg.route, max(1, round(leg.size_bytes * self._scale.size_factor)))] = leg
        self.log.posted_s[leg] = posted_s = self.log.clock.now_s()
        self.log.start_delays_s.append((posted_s - leg.start_s) * self._scale.stretch)

    def stop(self, leg: Leg) -> float:
        raise MachineError("Mooncake cannot give up a transfer halfway")

    def apply(self, change: Change) -> None:
        raise MachineError("Mooncake cannot follow a change of the cables")

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        clock = self.log.clock
        if not self._legs and self._skip_idle and clock.now_s() < until_s < math.inf:
            clock.jump_to(until_s)
        while True:
            wait_s = (until_s - clock.now_s()) * self._scale.stretch
            self._processes.hear(self.log.poll(self._processes.epoll, max(0.0, min(_TICK_S, wait_s - 0.001))))
            now_s, ended = clock.now_s(), [self._legs.pop(number) for number in self._processes.take_sent()]
            if ended:
                self._heard_s = time.monotonic()
            elif time.monotonic() > self._watched_s + _WATCH_INTERVAL_S:
                self._check_health()
            if ended or now_s >= until_s:
                return now_s, ended

    def _check_health(self) -> None:
        self._watch()
        self._processes.check()
        self._watched_s = time.monotonic()
        if self._legs and self._watched_s > self._heard_s + self._patience_s:
            raise self._processes.hung(self._patience_s)

"""Carries transfers over an emulated fabric whose cables fail, recover and change their rates."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from zcube.testbed.emulation import cables
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.model.events import Change
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.router import Router
from zcube.testbed.model.routing import DETOUR
from zcube.traffic.sockets.sender import SocketCarrier

_POLL_S = 0.004


class EmulatorCarrier:
    """A thread changes the cables and waits for the switches, so that unaffected traffic keeps flowing.

    Until the switches have confirmed their new rules, a leg that depends on the change is held back.
    """

    def __init__(self, emulator: Emulator, router: Router, sockets: SocketCarrier, stretch: float) -> None:
        self.recoveries_s: list[float] = []  # from each change until traffic could go on, in real time
        self.slowing_error_s = (
            0.0  # the largest error that a late change of rate can have caused, on the machine's clock
        )
        self._emulator = emulator
        self._stretch = stretch
        self._sockets = sockets
        self._poll_s = _POLL_S / stretch
        self._skip_idle = sockets.skip_idle
        self._worker = ThreadPoolExecutor(1)
        self._latest = Change(0.0, "", frozenset(), {}, restarts_controller=False)
        self._pending: deque[tuple[Change, Future[None]]] = deque()
        self._safe_router = router  # it avoids every cable that is down at any time during the pending changes
        self._held: dict[Leg, None] = {}

    def start(self, leg: Leg) -> None:
        if self._pending and (leg.takes_over or leg.route.lane == DETOUR or not self._safe_router.carries(leg.route)):
            self._held[leg] = None
        else:
            self._sockets.start(leg)

    def stop(self, leg: Leg) -> float:
        if leg not in self._held:
            return self._sockets.stop(leg)
        del self._held[leg]
        return leg.size_bytes

    def apply(self, change: Change) -> None:
        before, self._latest = self._latest, change
        self._emulator.changes_begun.value += 1
        if change.slowed_bps != before.slowed_bps:
            self._set_rates(before, change)
        recently_down = self._safe_router.down if self._pending else before.down
        self._safe_router = self._safe_router.without(recently_down | change.down)
        self._pending.append((change, self._worker.submit(self._apply_to_cables, before.down, change)))

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        self._sockets.skip_idle = self._skip_idle and not self._pending
        if self._pending:
            until_s = min(until_s, self._sockets.clock.now_s() + self._poll_s)
        reached = self._sockets.advance(until_s)
        while self._pending and self._pending[0][1].done():
            change, done = self._pending.popleft()
            done.result()
            self.recoveries_s.append(self._sockets.clock.now_s() - change.time_s)
        if not self._pending:
            for leg in self._held:
                self._sockets.post(leg)
                leg.held_s = self._sockets.log.posted_s[leg] - leg.start_s
            self._held.clear()
        return reached

    def finish(self) -> None:
        """Wait until the switches have confirmed every pending change."""
        while self._pending:
            self.advance(self._sockets.clock.now_s() + self._poll_s)

    def _set_rates(self, before: Change, change: Change) -> None:
        fabric = self._emulator.fabric
        for port, (old_bps, new_bps) in enumerate(zip(before.rates_bps(fabric), change.rates_bps(fabric), strict=True)):
            if new_bps != old_bps:
                cables.set_rate(self._emulator, port, new_bps)
                late_s = (self._sockets.clock.now_s() - change.time_s) * self._stretch
                if self._sockets.busy:
                    self.slowing_error_s = max(self.slowing_error_s, late_s * abs(old_bps / new_bps - 1))

    def _apply_to_cables(self, before: frozenset[int], change: Change) -> None:
        if change.restarts_controller:
            self._emulator.control.restart()
        if change.restarts_controller or change.down != before:
            cables.set_down(self._emulator, before, change.down)

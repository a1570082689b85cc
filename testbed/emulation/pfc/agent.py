"""PFC's control loop for every switch, in one process of its own."""

import gc
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import numpy as np

from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.forked import Forked
from zcube.testbed.emulation.namespaces import inside
from zcube.testbed.emulation.pfc.exits import Exits
from zcube.testbed.emulation.pfc.gates import Gates
from zcube.testbed.emulation.pfc.ledger import Ledger
from zcube.testbed.emulation.pfc.limits import limits_for
from zcube.testbed.emulation.pfc.log import PauseLog
from zcube.testbed.emulation.pfc.tap import Tap
from zcube.testbed.emulation.queues import QueueReader
from zcube.testbed.model.measurements import Pause
from zcube.testbed.model.observer import PortPaused
from zcube.testbed.model.pfc_frame import MAC_CONTROL
from zcube.testbed.model.routing import Rules

MOST_CAPTURED = 100_000

_POLL_S = 0.001
_AUDIT_S = 0.25
_SHORTEST_DEADLOCK_S = 2.0
_PAUSE_TYPE = MAC_CONTROL.to_bytes(2, "big")


def start_agent(
    emulator: Emulator, later_rules: Sequence[Rules] = (), slowed_bps: Sequence[float] = (), updates: bool = False
) -> Forked[PortPaused | Pause, PauseLog]:
    """Start the control loop. It ends by itself, with its log, if it finds a deadlock.

    `later_rules` hold after each change to come, and `slowed_bps` are the rates that those give to links.
    With `updates` it reports each pause as it begins and ends, with times from time.monotonic().
    """
    return Forked("the PFC control loop", _Agent(emulator, later_rules, slowed_bps, updates).run)


class _Agent:
    def __init__(
        self, emulator: Emulator, later_rules: Sequence[Rules], slowed_bps: Sequence[float], updates: bool
    ) -> None:
        fabric, transport = emulator.fabric, emulator.model.transport
        self._limits = limits_for(fabric, transport)
        self._exits = [Exits(fabric, rules) for rules in (emulator.forwarding.rules, *later_rules)]
        self._changes_begun = emulator.changes_begun
        self._ledger = Ledger(fabric, self._limits, self._exits[0])
        self._gates = Gates(emulator)
        self._reader = QueueReader(emulator)
        self._taps = []
        for namespace, ports in emulator.ports_by_namespace().items():
            if fabric.tier(ports[0]) != "nic":
                with inside(namespace):
                    self._taps.append(Tap(len(ports)))
        self._bytes_per_s = [emulator.model.wire_bps(port.rate_bps) / 8 for port in fabric.ports]
        slowest_bps = min(*slowed_bps, *(port.rate_bps for port in fabric.ports))
        longest_wait_s = 8 * transport.lossless_bytes(fabric) / emulator.model.wire_bps(slowest_bps)
        self._deadlock_s = max(_SHORTEST_DEADLOCK_S, 2 * longest_wait_s)
        self._paused_s: dict[int, float] = {}
        self._log = PauseLog()
        self._sends_updates = updates
        self._updates: list[PortPaused | Pause] = []

    def run(self, parent: Connection) -> PauseLog:
        gc.disable()
        with suppress(OSError):
            os.nice(-10)
        parent.send(None)
        audited_s, changes = time.monotonic(), 0
        while not self._log.deadlock and not parent.poll(_POLL_S):
            if changes != self._changes_begun.value:
                changes = self._changes_begun.value
                self._ledger.reroute(self._exits[changes], time.monotonic())
            self._count_frames()
            self._act()
            if time.monotonic() > audited_s + _AUDIT_S:
                audited_s = time.monotonic()
                self._audit(audited_s)
                self._send_updates(parent)
        self._count_frames()
        for port in list(self._paused_s):
            self._record(port, time.monotonic())
        self._log.peak_held_bytes = [account.peak_bytes for account in self._ledger.accounts]
        self._send_updates(parent)
        return self._log

    def _send_updates(self, parent: Connection) -> None:
        if self._sends_updates and self._updates:
            parent.send(self._updates)
        self._updates = []

    def _count_frames(self) -> None:
        ledger, captured = self._ledger, self._log.captured
        epoch_s = time.time() - time.monotonic()  # the kernel stamps frames with the time of day
        for tap in self._taps:
            for port, leaving, time_s, size_bytes, head in tap.read():
                if head[12:14] == _PAUSE_TYPE:
                    if leaving and len(captured) < MOST_CAPTURED:
                        captured.append((time_s, head))
                elif leaving:
                    ledger.leave(port, head, time_s - epoch_s)
                else:
                    ledger.arrive(port, head, size_bytes, time_s - epoch_s)

    def _act(self) -> None:
        log = self._log
        while self._ledger.crossed:
            port = self._ledger.crossed.pop()
            account = self._ledger.accounts[port]
            if account.full == (port in self._paused_s):
                continue
            self._gates.set(port, paused=account.full)
            now_s = time.monotonic()
            if account.full:
                self._paused_s[port] = now_s
                self._updates.append(PortPaused(port, now_s))
            else:
                self._record(port, now_s)
            lateness_s = now_s - account.crossed_s
            margin_bytes = self._limits.headroom(port) if account.full else self._limits.xon(port)
            log.actions += 1
            log.late_actions += lateness_s * self._bytes_per_s[port] > margin_bytes
            log.worst_lateness_s = max(log.worst_lateness_s, lateness_s)

    def _record(self, port: int, end_s: float) -> None:
        account = self._ledger.accounts[port]
        cause = max(account.waits_s, key=account.waits_s.__getitem__, default=None)
        pause = Pause(port, self._paused_s.pop(port), end_s, cause, account.oldest_s)
        self._log.pauses.append(pause)
        self._updates.append(pause)

    def _audit(self, now_s: float) -> None:
        if self._ledger.holds_old_frames(now_s):
            empty = np.flatnonzero(self._reader.read()["queued_frames"] == 0).tolist()
            self._count_frames()
            self._ledger.write_off(empty, now_s)
            self._log.deadlock = self._ledger.deadlock(now_s - self._deadlock_s)

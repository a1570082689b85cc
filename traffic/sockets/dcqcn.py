"""DCQCN on real packets: a loop that reads the switches' queues, draws the marks, and paces each socket.

The rate machine is that of the `roce` engine. Its clock runs slow by the same factor as the links, so thresholds
and timers keep their real proportions to bytes.
"""

import math
import random
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import CONTROL_PERIOD_S, FRAME_BYTES, PAYLOAD_BYTES
from zcube.testbed.emulation.queues import QueueReader
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.rate_history import RateHistory
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.model.scale import Scale
from zcube.testbed.roce import control
from zcube.traffic.sockets.queue_pairs import QueuePair

LATE_PERIODS = 4  # a socket is given this many periods' bytes in advance, so a longer gap starves it

# The kernel does not shorten a pacing wait under way when the rate rises. So it is never asked to wait longer than
# this, in real time, and slower rates are kept by holding frames back from it.
_LONGEST_WAIT_S = 10e-6
_PS_PER_S = 1e12


@dataclass(slots=True)
class _Sender:
    pair: QueuePair
    number: int  # in the history
    rate: Any  # a `control.RATE` record
    size_bytes: int
    window_bytes: float  # at the port's full rate
    feedback_ps: int  # how late it hears of an arrival, since the emulated cables have no delay
    credit_bytes: float = math.inf
    paced_bps: float = 0.0
    arrived_bytes: int = 0
    heard_bytes: int = 0
    cnp_at: int = 0
    arrivals: deque[tuple[int, int]] = field(default_factory=deque)  # when it will hear of so many bytes
    cnps: deque[int] = field(default_factory=deque)  # when each will reach it


class DcqcnLoop:
    def __init__(self, emulator: Emulator, scale: Scale, seed: int) -> None:
        self._fabric = fabric = emulator.fabric
        self.history = RateHistory(fabric.nic_bps)
        self.cnps = 0
        self.marks = np.zeros(len(fabric.ports))  # by port, how many packets of `roce.mtu` it marked on average
        self.peak_queued_bytes = np.zeros(len(fabric.ports), np.int64)
        self.due_s = math.inf  # these three are on the machine's clock
        self.running_s = self.late_s = 0.0
        self._roce, self._scale = resolve(emulator.model.transport.roce), scale
        self._control = control.control_record(self._roce)[0]
        self._kmin, self._kmax = np.array([self._roce.ecn_thresholds(port.rate_bps) for port in fabric.ports]).T
        self._reader = QueueReader(emulator, switches_only=True)
        self._random = random.Random(f"{seed}/{self._roce.seed}/marks")
        self._senders: dict[Leg, _Sender] = {}
        self._began_s = self._ticked_s = time.monotonic()
        spare = self._new_rate(1e9)  # load the compiled code now, or the first CNP would wait for it
        control.on_cnp(spare, self._control, 0)
        control.on_sent(spare, self._control, 1.0)
        control.run_timers(spare, self._control, 0)

    def add(self, leg: Leg, pair: QueuePair, real_s: float) -> None:
        """Take over the sending of what has been posted on a queue pair."""
        roce, rates_bps = self._roce, [self._fabric.ports[port].rate_bps for port in leg.ports]
        cables_s = 2 * len(rates_bps) * roce.hop_delay_s
        round_trip_s = cables_s + sum(8 * roce.mtu / rate_bps for rate_bps in rates_bps)
        window_bytes = roce.window_bdp * rates_bps[0] / 8 * round_trip_s or math.inf
        feedback_s = max(0.0, cables_s - CONTROL_PERIOD_S - sum(8 * FRAME_BYTES / rate_bps for rate_bps in rates_bps))
        number, rate = self.history.begin(leg, real_s), self._new_rate(rates_bps[0])
        if not self._senders:
            self._ticked_s = time.monotonic()
            self.due_s = self._ticked_s + CONTROL_PERIOD_S * self._scale.rate
        self._senders[leg] = sender = _Sender(
            pair, number, rate, pair.unsent, window_bytes, int(feedback_s * _PS_PER_S)
        )
        self._send(sender, waiting_bytes=0, elapsed_s=0.0)

    def remove(self, leg: Leg, real_s: float) -> None:
        sender = self._senders.pop(leg)
        self.history.end(sender.number, real_s, (sender.size_bytes - sender.pair.unreceived) / self._scale.size_factor)
        if not self._senders:
            self.due_s = math.inf

    def tick(self, real_s: float) -> None:
        """Call it when `due_s` has come."""
        chances, now_s, period_s = self._mark_chances(), time.monotonic(), CONTROL_PERIOD_S * self._scale.rate
        before, now, gap_s = self._time(self._ticked_s), self._time(now_s), now_s - self._ticked_s
        self.running_s += gap_s
        self.late_s += gap_s if gap_s > LATE_PERIODS * period_s else 0.0
        self._ticked_s, self.due_s = now_s, max(self.due_s + period_s, now_s + period_s / 2)
        for leg, sender in self._senders.items():
            unacknowledged_bytes, waiting_bytes = sender.pair.backlog()
            arrived_bytes = max(0, sender.size_bytes - sender.pair.unsent - unacknowledged_bytes)
            if arrived_bytes > sender.arrived_bytes:
                self._draw_marks(leg, sender, arrived_bytes, chances, before, now)
                sender.arrived_bytes = arrived_bytes
                sender.arrivals.append((now + sender.feedback_ps, arrived_bytes))
            while sender.arrivals and sender.arrivals[0][0] <= now:
                sender.heard_bytes = sender.arrivals.popleft()[1]
            while sender.cnps and sender.cnps[0] <= now:
                control.on_cnp(sender.rate, self._control, sender.cnps.popleft())
            if sender.rate["due"] <= now:
                control.run_timers(sender.rate, self._control, now)
            self._send(sender, waiting_bytes, (now - before) / _PS_PER_S)
        if self.history.wants_sample():
            rows = [(sender.number, sender.arrived_bytes, sender.rate["rate"]) for sender in self._senders.values()]
            numbers, arrived, allowed_bps = map(np.array, zip(*rows, strict=True))
            self.history.add_sample(real_s, numbers, arrived / self._scale.size_factor, allowed_bps)

    def _time(self, clock_s: float) -> int:
        return int((clock_s - self._began_s) / self._scale.rate * _PS_PER_S)

    def _new_rate(self, line_bps: float) -> Any:
        rate = np.zeros(1, control.RATE)[0]
        control.begin(rate, float(line_bps))
        return rate

    def _mark_chances(self) -> list[float]:
        queued = self._reader.read()["queued_bytes"]
        np.maximum(self.peak_queued_bytes, queued, out=self.peak_queued_bytes)
        rising = self._roce.pmax * np.maximum(0, queued - self._kmin) / np.maximum(1, self._kmax - self._kmin)
        return list(np.where(queued > self._kmax, 1.0, rising).tolist())

    def _draw_marks(
        self, leg: Leg, sender: _Sender, arrived_bytes: int, chances: list[float], before: int, now: int
    ) -> None:
        """What arrived since the last tick counts as packets of the profile's MTU, evenly spread over that time."""
        packets, unmarked = arrived_bytes // self._roce.mtu - sender.arrived_bytes // self._roce.mtu, 1.0
        for port in leg.ports[1:]:
            if chances[port]:
                unmarked *= 1 - chances[port]
                self.marks[port] += packets * chances[port]
        for packet in range(packets if unmarked < 1 else 0):
            arrived_at = before + (now - before) * (packet + 1) // packets
            if arrived_at >= sender.cnp_at and self._random.random() >= unmarked:
                sender.cnp_at = arrived_at + round(self._roce.cnp_interval_us * control.PS_PER_US)
                sender.cnps.append(arrived_at + sender.feedback_ps)
                self.cnps += 1

    def _send(self, sender: _Sender, waiting_bytes: int, elapsed_s: float) -> None:
        """Hand the socket the frames that its rate and window allow. It still has `waiting_bytes` to send."""
        pair, rate_bps, line_bps = sender.pair, float(sender.rate["rate"]), float(sender.rate["line"])
        if rate_bps != sender.paced_bps:
            sender.paced_bps = rate_bps
            kernel_bps = max(rate_bps, 8 * PAYLOAD_BYTES / _LONGEST_WAIT_S) / self._scale.rate
            pair.pace(kernel_bps if rate_bps < line_bps else math.inf)
        ahead_bytes = LATE_PERIODS * CONTROL_PERIOD_S * rate_bps / 8
        sender.credit_bytes = min(ahead_bytes + 1, sender.credit_bytes + elapsed_s * rate_bps / 8)
        in_flight_bytes = sender.size_bytes - pair.unsent - sender.heard_bytes
        in_window = sender.window_bytes * rate_bps / line_bps - in_flight_bytes
        allowed_bytes = min(sender.credit_bytes, ahead_bytes + PAYLOAD_BYTES - waiting_bytes, in_window)
        if pair.unsent and allowed_bytes > 0:
            written = pair.write_frames(math.ceil(allowed_bytes / PAYLOAD_BYTES))
            sender.credit_bytes -= written
            control.on_sent(sender.rate, self._control, float(written))

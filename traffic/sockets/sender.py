"""Carries transfers over real sockets, in one process with one epoll loop and one clock."""

import math
import select
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from zcube.testbed.errors import MachineError
from zcube.testbed.model.events import Change
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.queue_pairs import Pool, QueuePair
from zcube.traffic.sockets.timing import SendingLog

if TYPE_CHECKING:
    from zcube.traffic.sockets.dcqcn import DcqcnLoop

_TICK_S = 0.01
_WATCH_INTERVAL_S = 0.2


class SocketCarrier:
    """Sends the legs of transfers over queue pairs, and reports when each has arrived.

    `watch` is called a few times a second, and may raise an exception to end the run. The run also fails if nothing
    arrives for `patience_s`. With `dcqcn`, that loop decides when each socket is written to.
    """

    def __init__(
        self,
        pool: Pool,
        scale: Scale,
        watch: Callable[[], None],
        patience_s: float,
        skip_idle: bool,
        dcqcn: "DcqcnLoop | None" = None,
    ) -> None:
        self.skip_idle = skip_idle
        self._pool = pool
        self._dcqcn = dcqcn
        self._scale = scale
        self._watch = watch
        self._patience_s = patience_s
        self._epoll = select.epoll()
        self._sockets: dict[int, Leg] = {}
        self._pairs: dict[Leg, QueuePair] = {}
        self._stuck: set[QueuePair] = set()
        self._heard = self._watched = time.monotonic()
        self.log = SendingLog(scale.stretch)
        self.clock = self.log.clock

    @property
    def busy(self) -> bool:
        return bool(self._sockets)

    def start(self, leg: Leg) -> None:
        self.post(leg)
        self.log.start_delays_s.append((self.log.posted_s[leg] - leg.start_s) * self._scale.stretch)

    def post(self, leg: Leg) -> None:
        """Starts a leg without recording a start delay. This is for a leg that is late for a known reason."""
        pair = self._pairs[leg] = self._pool.take(leg.route)
        pair.post(max(1, round(leg.size_bytes * self._scale.size_factor)))
        if self._dcqcn:
            self._dcqcn.add(leg, pair, self.clock.now_s())
        else:
            pair.write()
        self._stuck.discard(pair)
        self._listen(pair.receiver.fileno(), select.EPOLLIN, leg)
        if pair.unsent and not self._dcqcn:
            self._listen(pair.sender.fileno(), select.EPOLLOUT, leg)
        self.log.posted_s[leg] = self.clock.now_s()

    def stop(self, leg: Leg) -> float:
        pair = self._pairs[leg]
        while pair.unreceived and pair.read():
            pass
        self._release(leg)
        for descriptor in self._sockets.keys() & {pair.sender.fileno(), pair.receiver.fileno()}:
            self._forget(descriptor)
        leg.retransmissions = pair.new_retransmissions()
        self.log.stray_frames += 2 * (self._pool.discard(pair) + 1)  # each may be answered by a reset
        return min(leg.size_bytes, pair.unreceived / self._scale.size_factor)

    def apply(self, change: Change) -> None:
        raise MachineError("a socket carrier cannot change the cables of the emulated fabric")

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        if not self._sockets and self.skip_idle and self.clock.now_s() < until_s < math.inf:
            self.clock.jump_to(until_s)
        while True:
            wait_s = (until_s - self.clock.now_s()) * self._scale.stretch
            # epoll rounds up to a millisecond, so the last one is spent polling.
            tick_in_s = self._dcqcn.due_s - time.monotonic() if self._dcqcn else math.inf
            events = self.log.poll(self._epoll, max(0.0, min(_TICK_S, wait_s - 0.001, tick_in_s)))
            now_s = self.clock.now_s()
            try:
                ended = [leg for descriptor, _ in events if (leg := self._serve(descriptor))]
                if self._dcqcn and time.monotonic() >= self._dcqcn.due_s:
                    self._dcqcn.tick(now_s)
                if not ended and time.monotonic() > self._watched + _WATCH_INTERVAL_S:
                    ended = self._check_health()
            except OSError as error:
                raise MachineError(f"a connection broke: {error}") from error
            if ended or now_s >= until_s:
                return now_s, ended

    def _listen(self, descriptor: int, events: int, leg: Leg) -> None:
        self._sockets[descriptor] = leg
        self._epoll.register(descriptor, events)

    def _serve(self, descriptor: int) -> Leg | None:
        """Write or read on one socket. Returns the leg, if that was its last byte."""
        leg = self._sockets[descriptor]
        pair = self._pairs[leg]
        if descriptor == pair.sender.fileno():
            before = pair.unsent
            pair.write()
            if not pair.unsent:
                self._forget(descriptor)
            elif (stuck := pair.unsent == before) != (pair in self._stuck):
                # When TCP is short of memory, a socket that can take nothing still polls as writable.
                self._epoll.modify(descriptor, (select.EPOLLOUT | select.EPOLLET) if stuck else select.EPOLLOUT)
                self._stuck ^= {pair}
            return None
        if pair.read():
            self._heard = time.monotonic()
        if pair.unreceived:
            return None
        self._forget(descriptor)
        leg.retransmissions = pair.new_retransmissions()
        self._pool.give_back(self._release(leg))
        return leg

    def _release(self, leg: Leg) -> QueuePair:
        if self._dcqcn:
            self._dcqcn.remove(leg, self.clock.now_s())
        return self._pairs.pop(leg)

    def _forget(self, descriptor: int) -> None:
        del self._sockets[descriptor]
        self._epoll.unregister(descriptor)

    def _check_health(self) -> list[Leg]:
        self._watch()
        self._watched = now = time.monotonic()
        if not self._sockets:
            self._heard = now
        if now < self._heard + self._patience_s:
            return []
        # A slow transfer may be making progress without having filled a chunk, so read every socket before giving up.
        ended = [leg for descriptor in list(self._sockets) if (leg := self._serve(descriptor))]
        if now > self._heard + self._patience_s:
            raise MachineError(f"nothing arrived for {self._patience_s:.0f} s: a switch has stopped forwarding")
        return ended

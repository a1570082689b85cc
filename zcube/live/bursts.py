"""Sends a live fabric's bursts, each in a thread of its own, and reroutes them when cables fail or come back."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from zcube.controllers.policies.policy import Policy
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import (
    TRANSFER_OBSERVATIONS,
    Observation,
    Observer,
    TransferStarted,
)
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.playback import Playback
from zcube.testbed.model.routing import Route
from zcube.testbed.model.scale import Scale
from zcube.testbed.model.workload import NamedWorkload, Transfer
from zcube.traffic.sockets.queue_pairs import CONNECT_TIMEOUT_S, Pool, QueuePair
from zcube.traffic.sockets.sender import SocketCarrier
from zcube.traffic.workloads.common.schedule import Schedule

MOST_AT_ONCE = 32

_PATIENCE_S = 10.0
_CONNECT_ATTEMPT_S = 0.9
_LOOK_EVERY_S = 0.05


class Bursts:
    """Their transfers' times are readings of time.monotonic(), and their sizes are as emulated."""

    def __init__(self, emulator: Emulator, policy: Policy) -> None:
        self.observer = Observer()  # it is called from the bursts' threads
        self.router = policy
        self.connecting = threading.Lock()  # held while a connection is taken from the pool
        self.closing = False
        self._emulator = emulator
        self._pool = _SharedPool(emulator)
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE)
        self._running: list[Future[list[Outcome]]] = []

    def start(self, transfers: Sequence[Transfer]) -> Future[list[Outcome]]:
        self._running = [burst for burst in self._running if not burst.done()]
        if len(self._running) >= MOST_AT_ONCE:
            raise InputError(f"{MOST_AT_ONCE} bursts are on their way already; wait for one to end")
        self._running.append(burst := self._threads.submit(self._send, transfers))
        return burst

    def close(self) -> None:
        self.closing = True
        self._threads.shutdown()

    def _send(self, transfers: Sequence[Transfer]) -> list[Outcome]:
        router = self.router
        queue_pairs = max(2, len(router.fabric.ports_of[0]))
        schedule = Schedule(tuple((0.0, transfer) for transfer in transfers))
        job = Job(router, (NamedWorkload(schedule, queue_pairs),), seed=1, nvlink_bps=float("inf"))
        carrier = _ReroutingCarrier(self, job, self._pool, self._emulator.model.rate_scale)
        try:
            carrier.playback.run()
        except MachineError:
            carrier.abandon()  # what did not arrive says so, and `LiveFabric.check` tells of a daemon that has died
        outcomes = {outcome.transfer: carrier.as_emulated(outcome) for outcome in carrier.playback.outcomes}
        return [outcomes.get(sent) or Outcome(sent, 0.0, True) for sent in transfers]


class _SharedPool(Pool):
    """One thread at a time may take a connection, and any may give one back meanwhile."""

    def __init__(self, emulator: Emulator) -> None:
        super().__init__(emulator, _CONNECT_ATTEMPT_S)
        self._returned = deque[QueuePair]()

    def take(self, route: Route) -> QueuePair:
        while self._returned:
            super().give_back(self._returned.popleft())
        return super().take(route)

    def give_back(self, pair: QueuePair) -> None:
        self._returned.append(pair)


class _ReroutingCarrier(SocketCarrier, Observer):
    """Carries one burst, and tells its playback when the router has changed."""

    def __init__(self, bursts: Bursts, job: Job, pool: Pool, rate_scale: float) -> None:
        super().__init__(pool, Scale(rate_scale, rate_scale), self._check_open, _PATIENCE_S, skip_idle=False)
        self.playback = Playback(job, self, observer=self)
        self._bursts, self._down = bursts, job.router.down
        self._began_s = self._connected_s = time.monotonic()
        self._held: list[Leg] = []  # those that have no connection yet

    def start(self, leg: Leg) -> None:
        """A connection is tried only briefly, since the cables may change meanwhile. If it fails, the leg is held."""
        with self._bursts.connecting, suppress(MachineError):
            if not self._bursts.closing and self._bursts.router.carries(leg.route):
                super().start(leg)
                self._connected_s = time.monotonic()
                return
        self._held.append(leg)
        self._check_open()
        if time.monotonic() > self._connected_s + CONNECT_TIMEOUT_S:
            raise MachineError("no connection can be opened")

    def stop(self, leg: Leg) -> float:
        if leg not in self._held:
            return super().stop(leg)
        self._held.remove(leg)
        return leg.size_bytes

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        held, self._held = self._held, []
        for leg in held:
            self.start(leg)
        now_s, ended = super().advance(min(until_s, self.clock.now_s() + _LOOK_EVERY_S / self._scale.stretch))
        if (down := self._bursts.router.down) != self._down:
            self._down, self._connected_s = down, time.monotonic()
            self.playback.call_at(now_s, partial(self.playback.apply, Change(now_s, "", down, {}, False)))
            self.playback.call_at(now_s, self._report_routes)
        return now_s, ended

    def apply(self, change: Change) -> None:
        """Do nothing: the cables have changed already, and the switches have their new rules."""

    def observe(self, observation: Observation) -> None:
        if isinstance(observation, TRANSFER_OBSERVATIONS):
            self._bursts.observer.observe(type(observation)(self.as_emulated(observation.outcome)))

    def as_emulated(self, outcome: Outcome) -> Outcome:
        stretch, completion_s = self._scale.stretch, outcome.completion_s
        return replace(
            outcome,
            start_s=self._began_s + outcome.start_s * stretch,
            completion_s=completion_s and completion_s * stretch,
            legs=list(outcome.legs),
        )

    def abandon(self) -> None:
        """Close the connections that are still sending, which would otherwise go on after a repair."""
        for pair in self._pairs.values():
            self._pool.discard(pair)

    def _report_routes(self) -> None:
        for outcome in self.playback.outcomes:
            if outcome.completion_s is None and not outcome.cut_off:
                self.observe(TransferStarted(outcome))

    def _check_open(self) -> None:
        if self._bursts.closing:
            raise MachineError("the emulator was closed")

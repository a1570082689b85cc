"""Plays one job with real packets. `emulate` runs inside a sandbox, and reports to the process outside."""

import gc
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from zcube.controllers.compiler import rules_without
from zcube.controllers.policies.policy import Policy
from zcube.engines.emulated.evidence import Readings, gather_evidence
from zcube.engines.emulated.senders import Expected, Sent, prepare_sender
from zcube.engines.emulated.verdict import error_bound, find_faults
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.forked import Forked
from zcube.testbed.emulation.links import HEADER_BYTES, LinkModel
from zcube.testbed.emulation.pfc.agent import start_agent
from zcube.testbed.emulation.pfc.log import PauseLog
from zcube.testbed.emulation.queues import QueueReader, payload_bytes
from zcube.testbed.emulation.sampler import Samples, start_sampler
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import MachineError
from zcube.testbed.model.job import Job
from zcube.testbed.model.link_use import LinkUse, LinkUseCounter
from zcube.testbed.model.measurements import Emulation, Pause, PfcTotals, PortCounters, RoceTotals
from zcube.testbed.model.observer import BytesSent, Observation, Observer, PortPaused, QueuesSampled
from zcube.testbed.model.playback import Playback
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.iperf import Background
from zcube.traffic.sockets.timing import Clock

_UPDATES_WANTED = 500
_SAMPLES_PER_TRANSFER = 10
_SHORTEST_SAMPLE_INTERVAL_S = 0.02


@dataclass(frozen=True)
class Setup:
    build: Callable[[Policy, LinkModel], Emulator]
    model: LinkModel
    expected: Expected
    expected_wall_s: float
    expected_transfer_s: float  # the mean, on the machine's clock
    sensitivity: float  # see `Evidence`


class _ControlLoopEnded(MachineError):
    """PFC's control loop has found a deadlock, or has died. Stopping it tells which."""


class _Outbox(Observer):
    """Collects observations, and sends them out of the sandbox in batches so as not to delay the senders."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._waiting: list[Observation] = []

    def observe(self, observation: Observation) -> None:
        self._waiting.append(observation)

    def flush(self) -> None:
        if self._waiting:
            self._caller.report(self._waiting)
            self._waiting = []


def emulate(caller: Caller, job: Job, setup: Setup) -> None:
    """If the run fails once traffic is flowing, what was measured is still reported before the error is raised."""
    outbox = _Outbox(caller)
    try:
        _EmulatedRun(caller, job, setup, outbox).play()
    finally:
        outbox.flush()


class _EmulatedRun:
    """Making one builds the fabric, and starts all that runs beside the senders."""

    def __init__(self, caller: Caller, job: Job, setup: Setup, outbox: _Outbox) -> None:
        assert isinstance(job.router, Policy)
        self._caller, self._job, self._scale, self._outbox = caller, job, setup.expected.scale, outbox
        self._sensitivity = setup.sensitivity
        self._emulator = emulator = setup.build(job.router, setup.model)
        self._agent = _start_pfc(emulator, job) if job.transport.pfc else None
        self._sender = prepare_sender(emulator, job, setup.expected)
        self._reader = QueueReader(emulator)
        self._counters_before = self._reader.read()
        streams = [(route, stream.rate_bps / self._scale.rate) for stream, route in job.routed_streams()]
        self._background = Background(emulator, streams)
        self._tcp_before = emulator.tcp_counters()
        gc.freeze()  # a full collection of all that was built would delay the senders
        update_s = setup.expected_wall_s / _UPDATES_WANTED
        interval_s = max(_SHORTEST_SAMPLE_INTERVAL_S, min(update_s, setup.expected_transfer_s / _SAMPLES_PER_TRANSFER))
        self._sampler = start_sampler(self._reader, interval_s, update_s)
        carrier = self._sender.begin(self._watch)
        self._playback = Playback(job, carrier, outbox, self._sender.hosts)

    def play(self) -> None:
        began, failure = time.monotonic(), None
        try:
            self._playback.run()
            self._sender.finish()
            self._emulator.daemons.check()
        except _ControlLoopEnded:
            pass
        except MachineError as error:
            failure = error
        wall_s = time.monotonic() - began
        sent = self._sender.stop()
        samples = self._sampler.stop()
        self._background.stop()
        log = self._agent.stop() if self._agent else None
        self._collect_updates()
        self._report_totals(sent, samples, log, wall_s)
        self._outbox.flush()  # after an interruption, the caller does not wait long for this
        self._emulator.stop()
        if failure and not (log and log.deadlock):  # a deadlock is a result, and explains why nothing arrived
            raise failure

    def _watch(self) -> None:
        """Called a few times a second while traffic flows."""
        self._collect_updates()
        self._outbox.flush()
        self._emulator.daemons.check()
        if self._caller.wants_to_stop():
            raise MachineError("interrupted")
        if self._agent and self._agent.has_ended():
            raise _ControlLoopEnded

    def _collect_updates(self) -> None:
        pauses = self._agent.take_updates() if self._agent else []
        for observation in _in_real_time([*self._sampler.take_updates(), *pauses], self._sender.log.clock, self._scale):
            self._outbox.observe(observation)

    def _report_totals(self, sent: Sent, samples: Samples, log: PauseLog | None, wall_s: float) -> None:
        emulator, dcqcn = self._emulator, self._sender.dcqcn
        time.sleep(0.05)  # for frames on their way from one queue to the next
        readings = Readings(
            self._sender.log,
            samples,
            at_rest=(self._counters_before, self._reader.read()),
            tcp=emulator.tcp_counters() - self._tcp_before,
            pauses=log or PauseLog(),
            sent=sent,
            wall_s=wall_s,
            late_control_share=dcqcn.late_s / dcqcn.running_s if dcqcn and dcqcn.running_s else 0.0,
        )
        evidence = gather_evidence(
            emulator, self._job, self._scale, self._playback.outcomes, readings, self._sensitivity
        )
        first, last = samples.counters[0], samples.counters[-1]
        sent_bytes, frames, drops, marks = (last[name] - first[name] for name in ("bytes", "frames", "drops", "marks"))
        peaks = None
        if dcqcn:
            marks = np.rint(dcqcn.marks).astype(np.int64)
            peaks = np.maximum(dcqcn.peak_queued_bytes, samples.counters["queued_bytes"].max(axis=0))
            self._outbox.observe(RoceTotals(dcqcn.cnps, dcqcn.history.of_slowest(self._playback.outcomes)))
        self._outbox.observe(PortCounters(sent_bytes - HEADER_BYTES * frames, frames, drops, marks, peaks))
        self._outbox.observe(self._link_use(samples))
        if log:
            self._outbox.observe(PfcTotals(log.peak_held_bytes, log.deadlock, log.captured))
        emulation = Emulation(
            self._scale,
            emulator.datapath,
            wall_s,
            sent.recoveries_s,
            evidence,
            find_faults(evidence, self._scale, of_program=bool(self._job.program_gpus)),
            error_bound(evidence),
            *emulator.model.framing,
            sent.verified_bytes,
        )
        self._outbox.observe(emulation)

    def _link_use(self, samples: Samples) -> LinkUse:
        counter = LinkUseCounter(len(self._job.fabric.ports))
        payloads = payload_bytes(samples.counters)
        times_s = self._sender.log.clock.real_s(samples.clock_s).clip(0, self._playback.now_s)
        for time_s, sent_bytes in zip(times_s.tolist(), payloads - payloads[0], strict=True):
            counter.add(time_s, sent_bytes / self._scale.size_factor)
        return counter.result()


def _start_pfc(emulator: Emulator, job: Job) -> Forked[PortPaused | Pause, PauseLog]:
    states = {change.down for change in job.changes}
    rules = {down: rules_without(job.fabric, emulator.forwarding, down) for down in states}
    slowed_bps = [rate_bps for change in job.changes for rate_bps in change.slowed_bps.values()]
    return start_agent(emulator, [rules[change.down] for change in job.changes], slowed_bps, updates=True)


def _in_real_time(
    updates: list[QueuesSampled | BytesSent | PortPaused | Pause], clock: Clock, scale: Scale
) -> Iterator[Observation]:
    """Convert the updates' times, which are readings of the machine's clock, and the bytes sent."""
    readings_s = [
        (update.start_s, update.end_s, update.filling_s) if isinstance(update, Pause) else (update.time_s,) * 3
        for update in updates
    ]
    times_s = clock.real_s(np.array(readings_s)).clip(min=0).tolist()
    for update, (start_s, end_s, filling_s) in zip(updates, times_s, strict=True):
        if isinstance(update, Pause):
            yield update._replace(start_s=start_s, end_s=end_s, filling_s=filling_s)
        elif isinstance(update, BytesSent):
            yield BytesSent(start_s, update.sent_bytes / scale.size_factor)
        else:
            yield update._replace(time_s=start_s)

"""The `ovs` and `linux` engines, which differ only in their switches. `emulate` runs inside a sandbox."""

import gc
import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from zcube.controllers.compiler import rules_without
from zcube.controllers.policies.policy import Policy
from zcube.engines.emulated.carrier import EmulatorCarrier
from zcube.engines.emulated.evidence import gather_evidence
from zcube.engines.emulated.switches import LABS
from zcube.results.run import Emulation, Run
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.links import HEADER_BYTES, LinkModel
from zcube.testbed.emulation.pfc.agent import start_agent
from zcube.testbed.emulation.pfc.log import Pause
from zcube.testbed.emulation.queues import COUNTERS, QueueReader
from zcube.testbed.emulation.sampler import start_sampler
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import MachineError
from zcube.testbed.model.playback import Job, Playback
from zcube.testbed.model.routing import Route
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.iperf import Background
from zcube.traffic.sockets.queue_pairs import Pool
from zcube.traffic.sockets.sender import Clock, SocketCarrier

_SAMPLES_WANTED = 500
_SHORTEST_SAMPLE_INTERVAL_S = 0.02
_SHORTEST_PATIENCE_S = 15.0


@dataclass(frozen=True)
class Setup:
    engine: str
    scale: Scale
    buffer_bytes: int
    connections: Counter[Route]  # to make beforehand
    expected_wall_s: float


def emulate(caller: Caller, job: Job, setup: Setup) -> Run:
    """Reports the number of finished transfers as it goes. A failure once traffic flows still returns a run."""
    assert isinstance(job.router, Policy)
    fabric, scale = job.router.fabric, setup.scale
    model = LinkModel(scale.rate, setup.buffer_bytes, job.transport)
    emulator = LABS[setup.engine](job.router, model)
    machine.allow_descriptors(1 << 20)
    agent = None
    if job.transport.pfc:
        rules = {
            down: rules_without(fabric, emulator.forwarding, down) for down in {change.down for change in job.changes}
        }
        slowed_bps = [rate_bps for change in job.changes for rate_bps in change.slowed_bps.values()]
        agent = start_agent(emulator, [rules[change.down] for change in job.changes], slowed_bps)
    pool = Pool(emulator)
    pool.prepare(setup.connections)
    reader = QueueReader(emulator)
    at_rest = reader.read()
    streams = [(route, stream.rate_bps / scale.rate) for stream, route in job.background()]
    background = Background(emulator, streams)
    timeouts_before = emulator.tcp_timeouts()
    gc.freeze()  # a full collection of all that was built would hold up the senders

    def watch() -> None:
        emulator.daemons.check()
        if caller.wants_to_stop():
            raise MachineError("interrupted")
        if agent and agent.has_ended():
            raise MachineError("the PFC control loop died")
        caller.report(playback.ended)

    sampler = start_sampler(reader, max(_SHORTEST_SAMPLE_INTERVAL_S, setup.expected_wall_s / _SAMPLES_WANTED))
    patience_s = _SHORTEST_PATIENCE_S + 3 * model.timeout_s(fabric)
    sockets = SocketCarrier(pool, scale, watch, patience_s, skip_idle=not streams)
    carrier = EmulatorCarrier(emulator, job.router, sockets, scale.stretch)
    playback = Playback(job, carrier)
    began, failure = time.monotonic(), None
    try:
        playback.run()
        carrier.finish()
        emulator.daemons.check()
    except MachineError as error:
        failure = str(error)
    wall_s = time.monotonic() - began
    try:
        samples = sampler.stop()
        background.stop()
        log = agent.stop() if agent else None
    except MachineError as error:
        failure = failure if failure == "interrupted" else str(error)
        return Run(playback.outcomes, None, failure, playback.hit, job.workload.log)
    if log:
        log.pauses = _in_real_time(log.pauses, sockets.clock)
        if log.deadlock:
            ring = [fabric.names[fabric.ports[port].node] for port in (*log.deadlock, log.deadlock[0])]
            failure = f"PFC deadlock: {' → '.join(ring)}"
    time.sleep(0.05)  # for frames on their way from one queue to the next

    timeouts = emulator.tcp_timeouts() - timeouts_before
    evidence = gather_evidence(
        emulator, job, scale, playback.outcomes, sockets, samples, (at_rest, reader.read()), timeouts, log
    )
    emulator.stop()
    counted = {name: samples.counters[-1][name] - samples.counters[0][name] for name in COUNTERS.names or ()}
    emulation = Emulation(
        scale=scale,
        datapath=emulator.datapath,
        wall_s=wall_s,
        payload_bytes=counted["bytes"] - HEADER_BYTES * counted["frames"],
        frames=counted["frames"],
        drops=counted["drops"],
        marks=counted["marks"],
        sample_times_s=sockets.clock.real_s(samples.clock_s).clip(min=0),
        queued_bytes=samples.counters["queued_bytes"].copy(),
        evidence=replace(evidence, slowing_error_s=carrier.slowing_error_s),
        recoveries_s=carrier.recoveries_s,
        pause_log=log,
    )
    return Run(playback.outcomes, emulation, failure, playback.hit, job.workload.log)


def _in_real_time(pauses: list[Pause], clock: Clock) -> list[Pause]:
    times_s = clock.real_s(np.array([(pause.start_s, pause.end_s, pause.filling_s) for pause in pauses])).clip(min=0)
    return [
        pause._replace(start_s=start_s, end_s=end_s, filling_s=filling_s)
        for pause, (start_s, end_s, filling_s) in zip(pauses, times_s.tolist(), strict=True)
    ]

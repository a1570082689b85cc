"""The `ovs` and `linux` engines, which differ only in their switches. `emulate` runs inside a sandbox."""

import gc
import time
from collections import Counter
from dataclasses import dataclass

from controllers.policy import Policy
from scenarios.engines.evidence import gather_evidence
from scenarios.engines.labs import LABS
from scenarios.engines.run import Emulation, Run
from testbed.emulation import machine
from testbed.emulation.links import HEADER_BYTES, LinkModel
from testbed.emulation.queues import QueueReader
from testbed.emulation.sampler import Sampler
from testbed.emulation.sandbox import Caller
from testbed.errors import MachineError
from testbed.playback import Job, Playback
from testbed.routing import Route
from testbed.scale import Scale
from traffic.iperf import Background
from traffic.queue_pairs import Pool
from traffic.sender import SocketCarrier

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
    model = LinkModel(scale.rate, setup.buffer_bytes)
    lab = LABS[setup.engine](job.router, model)
    machine.allow_descriptors(1 << 20)
    pool = Pool(lab)
    pool.prepare(setup.connections)
    reader = QueueReader(lab)
    at_rest = reader.read()
    streams = [(route, stream.rate_bps / scale.rate) for stream, route in job.background()]
    background = Background(lab, streams)
    timeouts_before = lab.tcp_timeouts()
    gc.freeze()  # a full collection of all that was built would hold up the senders

    def watch() -> None:
        lab.daemons.check()
        if caller.wants_to_stop():
            raise MachineError("interrupted")
        caller.report(playback.completed)

    sampler = Sampler(reader, max(_SHORTEST_SAMPLE_INTERVAL_S, setup.expected_wall_s / _SAMPLES_WANTED))
    patience_s = _SHORTEST_PATIENCE_S + 3 * model.timeout_s(fabric)
    carrier = SocketCarrier(pool, scale, watch, patience_s, skip_idle=not streams)
    playback = Playback(job, carrier)
    began, failure = time.monotonic(), None
    try:
        playback.run()
        lab.daemons.check()
    except MachineError as error:
        failure = str(error)
    wall_s = time.monotonic() - began
    try:
        samples = sampler.stop()
    except MachineError as error:
        return Run(playback.outcomes, failure=failure or str(error))
    background.stop()
    time.sleep(0.05)  # for frames on their way from one queue to the next

    times_s = carrier.clock.real_s(samples.clock_s).clip(min=0)
    timeouts = lab.tcp_timeouts() - timeouts_before
    evidence = gather_evidence(lab, scale, playback.outcomes, carrier, samples, (at_rest, reader.read()), timeouts)
    lab.stop()
    first, last = samples.counters[0], samples.counters[-1]
    frames = last["frames"] - first["frames"]
    payload_bytes = last["bytes"] - first["bytes"] - HEADER_BYTES * frames
    drops = last["drops"] - first["drops"]
    queued_bytes = samples.counters["queued_bytes"].copy()
    emulation = Emulation(scale, lab.datapath, wall_s, payload_bytes, frames, drops, times_s, queued_bytes, evidence)
    return Run(playback.outcomes, emulation, failure)

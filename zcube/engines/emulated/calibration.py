"""Measures how fast this machine forwards frames. `calibrate` runs inside a sandbox."""

import time
from collections.abc import Callable

from zcube.controllers.policies.policy import Policy
from zcube.controllers.policies.registry import make_policy
from zcube.engines.emulated.capacity import Capacity
from zcube.engines.emulated.carrier import EmulatorCarrier
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import PAYLOAD_BYTES, LinkModel
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.job import Job
from zcube.testbed.model.playback import Playback
from zcube.testbed.model.scale import Scale
from zcube.testbed.model.workload import NamedWorkload, Transfer
from zcube.traffic.sockets.queue_pairs import Pool
from zcube.traffic.sockets.sender import SocketCarrier
from zcube.traffic.workloads.common.schedule import Schedule

_SPEC = "roft,gpus=32"
_TRIAL_S = 0.15
_TRIALS = 5


def calibrate(caller: Caller, build: Callable[[Policy, LinkModel], Emulator]) -> Capacity:
    """Measure the machine on a small fabric whose links run at their real rate, so the machine is the only limit."""
    policy = make_policy(build_fabric(_SPEC))
    fabric = policy.fabric
    emulator = build(policy, LinkModel(rate_scale=1))
    pool = Pool(emulator)

    def frames_per_s(pairs: list[tuple[int, int]]) -> float:
        """Return the median total frame rate when all the pairs send at once."""
        frames, rates = 20, []
        for _ in range(2 + _TRIALS):  # the first two rounds only find how many frames fill a trial
            starts = [(0.0, Transfer(index, *pair, frames * PAYLOAD_BYTES)) for index, pair in enumerate(pairs)]
            job = Job(policy, (NamedWorkload(Schedule(tuple(starts)), queue_pairs=1),), seed=0, nvlink_bps=1)
            sockets = SocketCarrier(pool, Scale(1, 1), emulator.daemons.check, patience_s=30, skip_idle=False)
            began = time.monotonic()
            Playback(job, EmulatorCarrier(emulator, policy, sockets, stretch=1)).run()
            pair_frames_per_s = frames / (time.monotonic() - began)
            frames = max(20, round(pair_frames_per_s * _TRIAL_S))
            rates.append(pair_frames_per_s * len(pairs))
        return sorted(rates[2:])[_TRIALS // 2]

    across_rails = [(gpu, (gpu + 9) % fabric.gpus) for gpu in range(fabric.gpus)]
    hops = len(policy.candidates(*across_rails[0])[0].ports)
    capacity = Capacity(
        datapath=emulator.datapath,
        lone_frames_per_s=frames_per_s(across_rails[:1]),
        total_hops_per_s=hops * frames_per_s(across_rails),
        ports=len(fabric.ports),
        polls_ports=emulator.datapath == "userspace",
    )
    emulator.stop()
    return capacity

"""Works out, from a run's own counters and clocks, how well the emulator kept up. No model is consulted."""

import numpy as np
from numpy.typing import NDArray

from zcube.engines.emulated.verdict import FEWEST_FRAMES
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import FRAME_BYTES, PAYLOAD_BYTES
from zcube.testbed.emulation.pfc.log import PauseLog
from zcube.testbed.emulation.queues import Counters
from zcube.testbed.emulation.sampler import Samples
from zcube.testbed.model.job import Job
from zcube.testbed.model.measurements import Evidence
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.sender import SocketCarrier

_SATURATED = 0.97
_CPU_WINDOW_S = 0.5
_WINDOW_FRAMES = 3


def gather_evidence(
    emulator: Emulator,
    job: Job,
    scale: Scale,
    outcomes: list[Outcome],
    carrier: SocketCarrier,
    samples: Samples,
    at_rest: tuple[Counters, Counters],
    timeouts: int,
    log: PauseLog,
    slowing_error_s: float,
    late_control_share: float,
) -> Evidence:
    """Return the evidence for a run's verdict. `at_rest` holds the counters from before and after all traffic."""
    sent = [outcome for outcome in outcomes if outcome.legs]
    durations_s = [outcome.completion_s * scale.stretch for outcome in sent if outcome.completion_s]
    mean_s = float(np.mean(durations_s)) if durations_s else 0.0
    drain_ratio, starved_share = _queue_evidence(emulator, job, carrier, samples, log)
    saturated_share, stolen_share = _cpu_evidence(samples)
    before, after = at_rest
    frames_per_pair = [outcome.pair_bytes * scale.size_factor / PAYLOAD_BYTES for outcome in sent]
    lost = int(_unaccounted_frames(emulator, after) - _unaccounted_frames(emulator, before))
    return Evidence(
        drain_ratio=drain_ratio,
        starved_share=starved_share,
        frames=int((after["frames"] - before["frames"]).sum()),
        frames_lost=max(0, lost - carrier.stray_frames),
        queue_drops=int((after["drops"] - before["drops"]).sum()),
        retransmissions=sum(outcome.retransmissions or 0 for outcome in sent),
        timeouts=timeouts,
        timeout_s=emulator.model.timeout_s(emulator.fabric),
        transfers=len(sent),
        mean_transfer_s=mean_s,
        coarse_transfers=sum(frames < FEWEST_FRAMES for frames in frames_per_pair),
        mean_start_delay_s=float(np.mean(carrier.start_delays_s)) if carrier.start_delays_s else 0.0,
        mean_notice_delay_s=carrier.mean_notice_delay_s(),
        cpu_saturated_share=saturated_share,
        cpu_stolen_share=stolen_share,
        pause_actions=log.actions,
        late_pause_actions=log.late_actions,
        worst_pause_lateness_s=log.worst_lateness_s,
        slowing_error_s=slowing_error_s,
        late_control_share=late_control_share,
    )


def _queue_evidence(
    emulator: Emulator, job: Job, carrier: SocketCarrier, samples: Samples, log: PauseLog
) -> tuple[float | None, float | None]:
    """Return how fast backlogged ports drained, and how often a queue pair had no frame in any modelled queue.

    In a healthy emulator frames take no time between queues, so a queue pair that has data to send is
    always waiting in one. When the machine falls behind, they wait for the CPU instead.
    """
    times_s = carrier.clock.real_s(samples.clock_s)
    queued = samples.counters["queued_bytes"]
    in_use = np.zeros((len(times_s) - 1, queued.shape[1]), dtype=bool)  # for the whole of an interval
    active, starved = np.zeros((2, len(times_s)), dtype=np.int64)  # queue pairs, by sample
    for leg, posted_s in carrier.posted_s.items():
        first, last = np.searchsorted(times_s, (posted_s, np.inf if leg.end_s is None else leg.end_s))
        ports = list(leg.route.ports)
        in_use[first : max(first, last - 1), ports] = True
        active[first:last] += 1
        starved[first:last] += ~queued[first:last, ports].any(axis=1)
    if job.transport.congestion_control == "dcqcn":
        starved[:] = 0  # a paced queue pair often has no frame on its way
    if job.transport.congestion_control != "window":
        # A wide window keeps its NIC's queue fed even while its other frames wait for the CPU.
        between_queues = _unaccounted_frames(emulator, samples.counters) - _unaccounted_frames(
            emulator, samples.counters[0]
        )
        starved = np.where(between_queues - carrier.stray_frames > _WINDOW_FRAMES * active, active, starved)
    for pause in log.pauses:
        first, last = np.searchsorted(samples.clock_s, (pause.start_s, pause.end_s))
        in_use[max(0, first - 1) : last, pause.port] = False

    standing = queued >= 2 * FRAME_BYTES  # a single frame may be there by chance
    backlogged = in_use & standing[:-1] & standing[1:]
    possible = _possible_bytes(emulator, job, times_s, samples)[backlogged].sum()
    drained = np.diff(samples.counters["bytes"], axis=0)[backlogged].sum()
    # Counters move a whole frame at a time, so a ratio of only a few frames would mean nothing.
    drain_ratio = float(drained / possible) if possible >= 100 * FRAME_BYTES else None
    starved_share = float(starved.sum() / active.sum()) if active.sum() >= 20 else None
    return drain_ratio, starved_share


def _possible_bytes(
    emulator: Emulator, job: Job, times_s: NDArray[np.float64], samples: Samples
) -> NDArray[np.float64]:
    """Return the bytes that each port's rate allowed in each interval. Where the rate changed, the lower one counts."""
    states = [
        [port.rate_bps for port in emulator.fabric.ports],
        *(change.rates_bps(emulator.fabric) for change in job.changes),
    ]
    rates_bps = np.array(states)[np.searchsorted([change.time_s for change in job.changes], times_s, side="right")]
    seconds = np.diff(samples.clock_s)[:, np.newaxis]
    return np.asarray(seconds * np.minimum(rates_bps[:-1], rates_bps[1:]) * emulator.model.wire_bps(1) / 8)


def _unaccounted_frames(emulator: Emulator, counters: Counters) -> NDArray[np.int64]:
    """Count the frames that were sent to a switch and were not forwarded, queued or dropped by a queue."""
    tiers = np.array([emulator.fabric.tier(port) for port in range(len(emulator.fabric.ports))])
    arrived = counters["frames"][..., tiers != "last-hop"].sum(axis=-1)
    handled = counters["frames"] + counters["drops"] + counters["queued_frames"]
    return np.asarray(arrived - handled[..., tiers != "nic"].sum(axis=-1))


def _cpu_evidence(samples: Samples) -> tuple[float, float]:
    """Return the share of the run in which no CPU was idle, and the share of CPU time that the hypervisor took."""
    _, starts = np.unique((samples.clock_s - samples.clock_s[0]) // _CPU_WINDOW_S, return_index=True)
    windows = np.diff(samples.cpu_ticks[starts], axis=0)
    totals = windows.sum(axis=1)
    if not totals.sum():
        return 0.0, 0.0
    saturated = windows[:, 1] <= (1 - _SATURATED) * totals
    return float(totals[saturated].sum() / totals.sum()), float(windows[:, 2].sum() / totals.sum())

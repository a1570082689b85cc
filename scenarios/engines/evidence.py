"""Works out, from a run's own counters and clocks, how well the emulator kept up. No model is consulted."""

import numpy as np

from scenarios.fidelity import FEWEST_FRAMES, Evidence
from testbed.emulation.lab import Lab
from testbed.emulation.links import FRAME_BYTES, PAYLOAD_BYTES
from testbed.emulation.queues import Counters
from testbed.emulation.sampler import Samples
from testbed.playback import Outcome
from testbed.scale import Scale
from traffic.sender import SocketCarrier

_SATURATED = 0.97
_CPU_WINDOW_S = 0.5


def gather_evidence(
    lab: Lab,
    scale: Scale,
    outcomes: list[Outcome],
    carrier: SocketCarrier,
    samples: Samples,
    at_rest: tuple[Counters, Counters],
    timeouts: int,
) -> Evidence:
    """`at_rest` holds the counters from before and after all traffic."""
    sent = [outcome for outcome in outcomes if outcome.routes]
    durations_s = [outcome.completion_s * scale.stretch for outcome in sent if outcome.completion_s]
    mean_s = float(np.mean(durations_s)) if durations_s else 0.0
    drain_ratio, starved_share = _queue_evidence(lab, sent, carrier, samples)
    saturated_share, stolen_share = _cpu_evidence(samples)
    before, after = at_rest
    frames_per_pair = [o.transfer.size_bytes * scale.size_factor / PAYLOAD_BYTES / len(o.routes) for o in sent]
    return Evidence(
        drain_ratio=drain_ratio,
        starved_share=starved_share,
        frames=int((after["frames"] - before["frames"]).sum()),
        frames_lost=_unaccounted(lab, after) - _unaccounted(lab, before),
        queue_drops=int((after["drops"] - before["drops"]).sum()),
        retransmissions=sum(outcome.retransmissions or 0 for outcome in sent),
        timeouts=timeouts,
        timeout_s=lab.model.timeout_s(lab.fabric),
        transfers=len(sent),
        mean_transfer_s=mean_s,
        coarse_transfers=sum(frames < FEWEST_FRAMES for frames in frames_per_pair),
        mean_start_delay_s=float(np.mean(carrier.start_delays_s)) if carrier.start_delays_s else 0.0,
        mean_notice_delay_s=carrier.mean_notice_delay_s(),
        cpu_saturated_share=saturated_share,
        cpu_stolen_share=stolen_share,
    )


def _queue_evidence(
    lab: Lab, outcomes: list[Outcome], carrier: SocketCarrier, samples: Samples
) -> tuple[float | None, float | None]:
    """How fast backlogged ports drained, and how often a queue pair had no frame in any modelled queue.

    In a healthy lab frames take no time between queues, so a queue pair that has data to send is
    always waiting in one. When the machine falls behind, they wait for the CPU instead.
    """
    times_s = carrier.clock.real_s(samples.clock_s)
    queued = samples.counters["queued_bytes"]
    in_use = np.zeros((len(times_s) - 1, queued.shape[1]), dtype=bool)  # for the whole of an interval
    seen = starved = 0
    for outcome in outcomes:
        for index, route in enumerate(outcome.routes):
            first, last = np.searchsorted(times_s, (outcome.start_s, outcome.ends_s.get(index, np.inf)))
            ports = list(route.ports)
            in_use[first : max(first, last - 1), ports] = True
            seen += last - first
            starved += int((~queued[first:last, ports].any(axis=1)).sum())

    standing = queued >= 2 * FRAME_BYTES  # one frame may be mere coincidence
    backlogged = in_use & standing[:-1] & standing[1:]
    wire_bps = np.array([lab.model.wire_bps(port.rate_bps) for port in lab.fabric.ports])
    possible = np.outer(np.diff(samples.clock_s), wire_bps / 8)[backlogged].sum()
    drained = np.diff(samples.counters["bytes"], axis=0)[backlogged].sum()
    enough = possible >= 100 * FRAME_BYTES  # counters move a frame at a time
    return float(drained / possible) if enough else None, float(starved / seen) if seen >= 20 else None


def _unaccounted(lab: Lab, counters: Counters) -> int:
    """Frames sent to switches that none of them has sent on, dropped in a queue, or is still holding."""
    tiers = np.array([lab.fabric.tier(port) for port in range(len(counters))])
    arrived = counters["frames"][tiers != "last-hop"].sum()
    handled = counters["frames"] + counters["drops"] + counters["queued_frames"]
    return int(arrived - handled[tiers != "nic"].sum())


def _cpu_evidence(samples: Samples) -> tuple[float, float]:
    """The share of the run in which no CPU was idle, and the share of CPU time that the hypervisor took."""
    _, starts = np.unique((samples.clock_s - samples.clock_s[0]) // _CPU_WINDOW_S, return_index=True)
    windows = np.diff(samples.cpu_ticks[starts], axis=0)
    totals = windows.sum(axis=1)
    if not totals.sum():
        return 0.0, 0.0
    saturated = windows[:, 1] <= (1 - _SATURATED) * totals
    return float(totals[saturated].sum() / totals.sum()), float(windows[:, 2].sum() / totals.sum())

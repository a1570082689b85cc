"""Works out, from a run's own counters and clocks, how well the emulator kept up. No model's times are consulted."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from zcube.engines.emulated.senders import Sent
from zcube.engines.emulated.stalls import Spans, stalled_s, watched_s
from zcube.engines.emulated.verdict import FEWEST_FRAMES
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.pfc.log import PauseLog
from zcube.testbed.emulation.queues import Counters
from zcube.testbed.emulation.sampler import Samples
from zcube.testbed.model.job import Job
from zcube.testbed.model.measurements import Evidence
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.timing import SendingLog

_SATURATED = 0.97
_CPU_WINDOW_S = 0.5
_WINDOW_FRAMES = 3
_LEAST_WATCHED_SHARE = 0.5  # of the legs' time; with less, the samples are too far apart to follow them


@dataclass(frozen=True)
class Readings:
    """All that was read from the emulator during one run."""

    sending: SendingLog
    samples: Samples
    at_rest: tuple[Counters, Counters]  # before and after all traffic
    tcp: Counter[str]  # what the hosts' counters have grown by
    pauses: PauseLog
    sent: Sent
    wall_s: float
    late_control_share: float


def gather_evidence(
    emulator: Emulator, job: Job, scale: Scale, outcomes: list[Outcome], readings: Readings, sensitivity: float
) -> Evidence:
    """Return the evidence for a run's verdict."""
    sending, log, (before, after) = readings.sending, readings.pauses, readings.at_rest
    sent = [outcome for outcome in outcomes if outcome.legs]
    durations_s = [outcome.completion_s * scale.stretch for outcome in sent if outcome.completion_s]
    queues = _Queues(emulator, job, readings)
    saturated_share, stolen_share = _cpu_evidence(readings.samples)
    frames_per_pair = [
        outcome.pair_bytes * scale.size_factor / emulator.model.framing.payload_bytes for outcome in sent
    ]
    lost = int(_unaccounted_frames(emulator, after) - _unaccounted_frames(emulator, before))
    evidence = Evidence(
        drain_ratio=queues.drain_ratio(),
        starved_share=queues.starved_share(),
        frames=int((after["frames"] - before["frames"]).sum()),
        frames_lost=max(0, lost - sending.stray_frames),
        queue_drops=int((after["drops"] - before["drops"]).sum()),
        retransmissions=readings.tcp["RetransSegs"]
        if job.runs_other_software
        else sum(outcome.retransmissions or 0 for outcome in sent),
        timeouts=readings.tcp["TCPTimeouts"],
        timeout_s=emulator.model.timeout_s(emulator.fabric),
        transfers=len(sent),
        mean_transfer_s=float(np.mean(durations_s)) if durations_s else 0.0,
        coarse_transfers=sum(frames < FEWEST_FRAMES for frames in frames_per_pair),
        mean_start_delay_s=float(np.mean(sending.start_delays_s)) if sending.start_delays_s else 0.0,
        mean_notice_delay_s=sending.mean_notice_delay_s(),
        cpu_saturated_share=saturated_share,
        cpu_stolen_share=stolen_share,
        pause_actions=log.actions,
        late_pause_actions=log.late_actions,
        worst_pause_lateness_s=log.worst_lateness_s,
        slowing_error_s=readings.sent.slowing_error_s,
        late_control_share=readings.late_control_share,
        stalled_share=queues.stalled_share(scale, sent),
        sensitivity=sensitivity,
    )
    return _of_programs(evidence, emulator, readings) if job.program_gpus else evidence


def _of_programs(evidence: Evidence, emulator: Emulator, readings: Readings) -> Evidence:
    """Nothing says when a program has data to send, so the whole run counts as one transfer that always has.

    A connection can keep its NIC port busy only if the machine's round trip is shorter than its window lasts.
    """
    framing = emulator.model.framing
    frame_s = 8 * framing.frame_bytes / emulator.model.wire_bps(emulator.fabric.ports[0].rate_bps)
    late_s = np.maximum(0, np.array(readings.sent.round_trips_s) - (framing.window_frames - 1) * frame_s)
    starved = float(np.mean(late_s / (late_s + framing.window_frames * frame_s))) if len(late_s) else 0.0
    return replace(evidence, starved_share=starved, transfers=1, mean_transfer_s=readings.wall_s)


class _Queues:
    """What the samples of the ports show of the queue pairs that were using them."""

    def __init__(self, emulator: Emulator, job: Job, readings: Readings) -> None:
        self._emulator, self._job, self._readings = emulator, job, readings
        self._samples = samples = readings.samples
        self._times_s = readings.sending.clock.real_s(samples.clock_s)
        self._intervals_s = np.diff(samples.clock_s)
        self._sent_bytes = np.diff(samples.counters["bytes"], axis=0)
        self._bytes_per_s = self._rates_bps() * emulator.model.wire_bps(1) / 8
        self._paused_s = self._paused_times_s()
        self._active = {  # for each leg, the samples that were taken while it was sending
            leg: slice(*np.searchsorted(self._times_s, (posted_s, np.inf if leg.end_s is None else leg.end_s)))
            for leg, posted_s in readings.sending.posted_s.items()
        }

    def stalled_share(self, scale: Scale, outcomes: list[Outcome]) -> float | None:
        """The share of the transfers' time that was lost to the machine. None if the samples cannot tell.

        A transfer ends with its slowest leg, so it counts as having lost the most that any of its legs did.
        """
        legs = {leg: active for leg, active in self._active.items() if active.stop - active.start > 1}
        if not legs or self._job.transport.congestion_control == "dcqcn":  # which leaves links idle on purpose
            return None
        hops = max(len(leg.ports) for leg in legs)
        spans = Spans(
            first=np.array([active.start for active in legs.values()]),
            end=np.array([active.stop - 1 for active in legs.values()]),
            ports=np.array([leg.ports + leg.ports[:1] * (hops - len(leg.ports)) for leg in legs]),
        )
        posted_s = self._readings.sending.posted_s
        sending_s = scale.stretch * sum(leg.end_s - posted_s[leg] for leg in self._active if leg.end_s is not None)
        if (seen_s := watched_s(spans, self._intervals_s)).sum() < _LEAST_WATCHED_SHARE * sending_s:
            return None
        busy_s = self._sent_bytes / self._bytes_per_s + self._paused_s
        frame_s = self._emulator.model.framing.frame_bytes / self._bytes_per_s.min(axis=0)
        transfer_of = {leg: number for number, outcome in enumerate(outcomes) for leg in outcome.legs}
        transfers = [transfer_of[leg] for leg in legs]
        lost_s, lasted_s = np.zeros((2, len(outcomes)))
        np.maximum.at(lost_s, transfers, stalled_s(spans, self._intervals_s, busy_s, frame_s))
        np.maximum.at(lasted_s, transfers, seen_s)
        return float(lost_s.sum() / lasted_s.sum())

    def drain_ratio(self) -> float | None:
        """What ports with a standing queue sent, over what their rate allowed."""
        frame_bytes = self._emulator.model.framing.frame_bytes
        in_use = np.full(self._sent_bytes.shape, bool(self._job.program_gpus))  # for the whole of an interval
        for leg, active in self._active.items():
            in_use[active.start : max(active.start, active.stop - 1), list(leg.ports)] = True
        standing = self._samples.counters["queued_bytes"] >= 2 * frame_bytes  # a single frame may be there by chance
        backlogged = in_use & standing[:-1] & standing[1:] & (self._paused_s == 0)
        possible = (self._intervals_s[:, np.newaxis] * self._bytes_per_s)[backlogged].sum()
        # Counters move a whole frame at a time, so a ratio of only a few frames would mean nothing.
        return float(self._sent_bytes[backlogged].sum() / possible) if possible >= 100 * frame_bytes else None

    def starved_share(self) -> float | None:
        """How often a queue pair had no frame in any modelled queue.

        In a healthy emulator frames take no time between queues. This overstates the time that is lost, since a link
        is still busy for a frame's time after its queue has emptied, but it needs no two samples of the same leg.
        """
        counters, control = self._samples.counters, self._job.transport.congestion_control
        sending, starved = np.zeros((2, len(counters)), dtype=np.int64)  # queue pairs, by sample
        for leg, active in self._active.items():
            sending[active] += 1
            starved[active] += ~counters["queued_bytes"][active, list(leg.ports)].any(axis=1)
        if control == "dcqcn":
            starved[:] = 0  # a paced queue pair often has no frame on its way
        if control != "window":
            # A wide window keeps its NIC's queue fed even while its other frames wait for the CPU.
            between = _unaccounted_frames(self._emulator, counters) - _unaccounted_frames(self._emulator, counters[0])
            overdue = between - self._readings.sending.stray_frames > _WINDOW_FRAMES * sending
            starved = np.where(overdue, sending, starved)
        return float(starved.sum() / sending.sum()) if sending.sum() >= 20 else None

    def _rates_bps(self) -> NDArray[np.float64]:
        """Each port's rate in each interval. Where it changed, the lower one counts."""
        fabric, changes = self._emulator.fabric, self._job.changes
        states = [[port.rate_bps for port in fabric.ports], *(change.rates_bps(fabric) for change in changes)]
        rates_bps = np.array(states)[np.searchsorted([change.time_s for change in changes], self._times_s, "right")]
        return np.asarray(np.minimum(rates_bps[:-1], rates_bps[1:]))

    def _paused_times_s(self) -> NDArray[np.float64]:
        """How long PFC stopped each port in each interval."""
        clock_s, paused_s = self._samples.clock_s, np.zeros(self._sent_bytes.shape)
        for pause in self._readings.pauses.pauses:
            first, last = np.searchsorted(clock_s, (pause.start_s, pause.end_s))
            edges_s = clock_s[(first := max(0, first - 1)) : last + 1].clip(pause.start_s, pause.end_s)
            paused_s[first : first + len(edges_s) - 1, pause.port] += np.diff(edges_s)
        return paused_s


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

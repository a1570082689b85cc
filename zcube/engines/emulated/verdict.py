"""The verdict: how far the machine can have moved a run's times, and whether that is too far.

An overloaded emulator does not fail. It reports times that are too long, and these checks detect that. They look only
at what reached the transfers: a busy machine that still kept every bottleneck sending has done no harm.
"""

from collections.abc import Iterator

from zcube.testbed.emulation.links import BURST_S
from zcube.testbed.model.measurements import Evidence, Fault
from zcube.testbed.model.scale import Scale

MOST_ERROR = 0.07  # a run whose bound is higher is degraded
REPEATABILITY = 0.01  # TCP shares links a little differently in every run, however quiet the machine
# The counters show only about half of what stalls cost: none is seen while another queue pair keeps the port busy.
STALL_MARGIN = 2
MOST_DELAY_SHARE = 0.03  # of the mean transfer time, for TCP's timeouts
MOST_LOST_SHARE = 0.0005
MOST_LATE_PAUSE_SHARE = 0.01
MOST_LATE_CONTROL_SHARE = 0.03
SHORTEST_TRANSFER_S = 0.05
FEWEST_FRAMES = 20

_MOST_STALLED_SHARE = 0.99


def error_bound(evidence: Evidence) -> float | None:
    """How far the mean transfer time can be from that on a machine that is never late, as a share of it.

    None if the run was too short to tell.
    """
    if evidence.starved_share is None or not evidence.mean_transfer_s:
        return None
    early = BURST_S / evidence.mean_transfer_s
    return REPEATABILITY + max(early, sum(error for error, _ in _delays(evidence)))


def stalled_share(evidence: Evidence) -> float:
    """The share of their time that queue pairs lost to the machine. If it was not measured, coarser signs stand in."""
    if (share := evidence.stalled_share) is None:
        share = max(evidence.starved_share or 0.0, 1 - (1.0 if evidence.drain_ratio is None else evidence.drain_ratio))
    return min(share, _MOST_STALLED_SHARE)


def find_faults(evidence: Evidence, scale: Scale, of_program: bool = False) -> tuple[Fault, ...]:
    """A run with any fault is degraded. One with none is faithful."""
    return tuple(_faults(evidence, scale, of_program))


def _delays(evidence: Evidence) -> list[tuple[float, str]]:
    """Each way in which the machine delays transfers: the share that it can add to their mean, and what happened."""
    stalled, margin = stalled_share(evidence), 1 if evidence.stalled_share is None else STALL_MARGIN
    delays_s = {
        "senders started {:.0f} ms late on average": evidence.mean_start_delay_s,
        "arrivals were noticed {:.0f} ms late on average": evidence.mean_notice_delay_s,
        "a link changed its rate late enough to shift a time by {:.0f} ms": evidence.slowing_error_s,
    }
    return [
        (
            margin * evidence.sensitivity * stalled / (1 - stalled),
            f"queue pairs waited for the machine, not for a link, {stalled:.0%} of the time",
        ),
        *((delay_s / evidence.mean_transfer_s, text.format(1000 * delay_s)) for text, delay_s in delays_s.items()),
    ]


def _faults(evidence: Evidence, scale: Scale, of_program: bool) -> Iterator[Fault]:
    slower = f"slow the links with --set scale.rate={4 * scale.rate:.0f}, or leave scale.rate unset"
    bound = error_bound(evidence)
    timed_out_s = evidence.timeouts * evidence.timeout_s
    timeouts_matter = timed_out_s > MOST_DELAY_SHARE * evidence.mean_transfer_s * evidence.transfers

    if timeouts_matter and evidence.timeouts <= evidence.queue_drops:  # their stalls are not the machine's doing
        reason = f"drops led to {evidence.timeouts:,} TCP timeouts, which last far longer than RDMA's"
        yield Fault(reason, "raise buffer", slower_helps=False)
    elif timeouts_matter:
        yield Fault(f"{evidence.timeouts - evidence.queue_drops:,} TCP timeouts had no drop to explain them", slower)
    elif bound and bound > MOST_ERROR:
        delays = sorted(_delays(evidence), reverse=True)
        for error, reason in delays:
            if error >= delays[0][0] / 2:
                yield Fault(reason, slower)
    if evidence.frames_lost > MOST_LOST_SHARE * evidence.frames:
        yield Fault(f"{evidence.frames_lost:,} frames were lost outside the modelled queues", slower)
    if evidence.late_pause_actions > MOST_LATE_PAUSE_SHARE * evidence.pause_actions:
        yield Fault(
            f"{evidence.late_pause_actions:,} of {evidence.pause_actions:,} PFC pauses and resumes came too late, "
            f"by up to {1000 * evidence.worst_pause_lateness_s:.0f} ms",
            slower,
        )
    if evidence.late_control_share > MOST_LATE_CONTROL_SHARE:
        yield Fault(f"DCQCN's control loop ran late for {evidence.late_control_share:.0%} of the time", slower)
    if 2 * evidence.coarse_transfers > evidence.transfers:
        reason = (
            f"{evidence.coarse_transfers:,} of {evidence.transfers:,} transfers shrank to too few frames to be timed"
        )
        yield Fault(reason, "raise scale.stretch, or choose a model as the scenario's engine", slower_helps=False)
    elif evidence.starved_share is None or 0 < evidence.mean_transfer_s < SHORTEST_TRANSFER_S:
        lasted = f"lasted {1000 * evidence.mean_transfer_s:.0f} ms"
        if of_program:
            yield Fault(f"the program {lasted}, too short to check", "have it send more, or raise scale.rate")
        else:
            yield Fault(
                f"transfers {lasted} on average, too short to check", "raise scale.stretch, or leave the scale unset"
            )

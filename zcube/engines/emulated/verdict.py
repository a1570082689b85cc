"""The verdict: whether a run's own evidence shows that the emulator kept up.

An overloaded emulator does not fail. It reports times that are too long, and these checks detect that.
"""

from collections.abc import Iterator

from zcube.testbed.io.wording import counted
from zcube.testbed.model.measurements import Evidence, Fault
from zcube.testbed.model.scale import Scale

LOWEST_DRAIN_RATIO = 0.97
MOST_STARVED_SHARE = 0.05
MOST_LOST_SHARE = 0.0005
MOST_DELAY_SHARE = 0.03  # of the mean transfer time; it applies to late starts, late readings and timeouts
MOST_SATURATED_SHARE = 0.5
MOST_STOLEN_SHARE = 0.05
MOST_LATE_PAUSE_SHARE = 0.01
MOST_LATE_CONTROL_SHARE = 0.03
SHORTEST_TRANSFER_S = 0.05
FEWEST_FRAMES = 20


def find_faults(evidence: Evidence, scale: Scale) -> tuple[Fault, ...]:
    """A run with any fault is degraded. One with none is faithful."""
    return tuple(_faults(evidence, scale))


def _faults(evidence: Evidence, scale: Scale) -> Iterator[Fault]:
    slower = f"slow the links with --set scale.rate={4 * scale.rate:.0f}, or leave scale.rate unset"
    longer = "raise scale.stretch, or leave the scale unset"
    quieter = "stop other programs, or give the VM more cores"
    allowed_delay_s = MOST_DELAY_SHARE * evidence.mean_transfer_s

    if evidence.drain_ratio is not None and evidence.drain_ratio < LOWEST_DRAIN_RATIO:
        yield Fault(f"backlogged links drained at only {evidence.drain_ratio:.0%} of their rate", slower)
    if evidence.starved_share is not None and evidence.starved_share > MOST_STARVED_SHARE:
        yield Fault(
            f"queue pairs waited for the machine, not for a link, {evidence.starved_share:.0%} of the time", slower
        )
    if evidence.frames_lost > MOST_LOST_SHARE * evidence.frames:
        yield Fault(f"{evidence.frames_lost:,} frames were lost outside the modelled queues", slower)
    if evidence.mean_start_delay_s > allowed_delay_s:
        yield Fault(f"senders started {1000 * evidence.mean_start_delay_s:.0f} ms late on average", slower)
    if evidence.mean_notice_delay_s > allowed_delay_s:
        yield Fault(f"arrivals were noticed {1000 * evidence.mean_notice_delay_s:.0f} ms late on average", slower)
    if evidence.slowing_error_s > allowed_delay_s:
        yield Fault(
            f"a link changed its rate late enough to shift a time by {1000 * evidence.slowing_error_s:.0f} ms", slower
        )
    if evidence.late_pause_actions > MOST_LATE_PAUSE_SHARE * evidence.pause_actions:
        yield Fault(
            f"{evidence.late_pause_actions:,} of {evidence.pause_actions:,} PFC pauses and resumes came too late, "
            f"by up to {1000 * evidence.worst_pause_lateness_s:.0f} ms",
            slower,
        )
    if evidence.late_control_share > MOST_LATE_CONTROL_SHARE:
        yield Fault(f"DCQCN's control loop ran late for {evidence.late_control_share:.0%} of the time", slower)
    if evidence.timeouts > evidence.queue_drops:
        yield Fault(
            f"TCP timed out {counted(evidence.timeouts - evidence.queue_drops, 'time')} with no drop to explain it",
            slower,
        )
    elif evidence.timeouts * evidence.timeout_s > allowed_delay_s * evidence.transfers:
        yield Fault(
            f"drops led to {evidence.timeouts:,} TCP timeouts, which last far longer than RDMA's",
            "raise buffer",
            slower_helps=False,
        )
    if evidence.cpu_saturated_share > MOST_SATURATED_SHARE:
        yield Fault(f"every CPU was busy for {evidence.cpu_saturated_share:.0%} of the run", quieter)
    if evidence.cpu_stolen_share > MOST_STOLEN_SHARE:
        yield Fault(
            f"the hypervisor took {evidence.cpu_stolen_share:.0%} of the CPU time",
            "stop other programs on the VM's host",
        )
    if 2 * evidence.coarse_transfers > evidence.transfers:
        reason = (
            f"{evidence.coarse_transfers:,} of {evidence.transfers:,} transfers shrank to too few frames to be timed"
        )
        yield Fault(reason, "raise scale.stretch, or use --engine fluid", slower_helps=False)
    elif evidence.starved_share is None or 0 < evidence.mean_transfer_s < SHORTEST_TRANSFER_S:
        yield Fault(f"transfers lasted {1000 * evidence.mean_transfer_s:.0f} ms on average, too short to check", longer)

"""Chooses a case's scale together with its frames: their size, and how many a queue pair has in flight."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from zcube.engines.emulated.capacity import Capacity
from zcube.engines.emulated.scaling import TYPICAL_FRAMES, Margins, PredictedJob, choose_scale, scale_for_programs
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES, LARGE_FRAMES, WIDE_WINDOW, Framing, LinkModel
from zcube.testbed.model.job import Job
from zcube.testbed.model.scale import Scale

LONG_JOB_S = 10.0  # a case with a longer job gets the narrower margins below
QUICK = Margins(utilisation=0.7, transfer_s=0.1)
FOR_MOONCAKE = Margins(utilisation=0.3, transfer_s=0.4)  # it copies its bytes, and has to be asked if it has finished
WORTH_A_WIDE_WINDOW = 1.3  # times faster; a wide window shares links more coarsely
SLOWER_WHEN_WATCHED = 2  # times; a browser takes the processors in bursts, each time that it draws
LONGEST_LARGE_FRAME_S = 0.025  # links that are slower than this have no need of large frames


class Tuning(NamedTuple):
    scale: Scale
    framing: Framing = Framing()

    def link_model(self, job: Job) -> LinkModel:
        """The buffer grows with the window, so that it holds as many queue pairs' frames."""
        buffer_bytes = (job.buffer_bytes or DEFAULT_BUFFER_BYTES) * self.framing.window_bytes // Framing().window_bytes
        return LinkModel(self.scale.rate, buffer_bytes, job.transport, self.framing, job.runs_other_software)


def tune(predicted: Sequence[PredictedJob], capacity: Capacity | None) -> Tuning:
    """A case whose rate is forced needs no `capacity`."""
    tuning, (job, _) = _tune_unwatched(predicted, capacity), predicted[0]
    # A program's own CPU time is not stretched, so its times would change with the scale.
    if job.watched and not (job.scale.rate or job.scale.stretch or job.program_gpus):
        return tuning._replace(scale=tuning.scale.slower(SLOWER_WHEN_WATCHED))
    return tuning


def _tune_unwatched(predicted: Sequence[PredictedJob], capacity: Capacity | None) -> Tuning:
    jobs = [job for job, _ in predicted]
    forced = jobs[0].scale
    if jobs[0].program_gpus:
        return Tuning(scale_for_programs(jobs, forced, capacity))
    if jobs[0].sender == "mooncake":
        return Tuning(choose_scale(predicted, forced, capacity, FOR_MOONCAKE))
    scale = choose_scale(predicted, forced, capacity)
    any_frames = all(map(_takes_any_frames, jobs))
    if forced.rate:
        return Tuning(scale, _largest_frames(predicted, scale) if any_frames else Framing())
    longest_s = scale.stretch * max(prediction.busy_s for _, prediction in predicted)
    if forced.stretch or longest_s <= LONG_JOB_S or not all(map(_takes_narrow_margins, jobs)):
        return Tuning(scale)
    quick = choose_scale(predicted, forced, capacity, QUICK)
    # A run with few queue pairs at a time is limited by the emulator's round trip, which a wider window hides.
    window_ratio = WIDE_WINDOW.window_frames / Framing().window_frames
    wide = choose_scale(predicted, forced, capacity, QUICK._replace(window_ratio=window_ratio))
    if any_frames and wide.stretch * WORTH_A_WIDE_WINDOW <= quick.stretch:
        return Tuning(wide, WIDE_WINDOW)
    return Tuning(quick)


def _largest_frames(predicted: Sequence[PredictedJob], scale: Scale) -> Framing:
    """The machine's limit is frames a second, so a high rate needs large frames. They must still cut transfers finely.

    A scale that the testbed chooses has only as many frames as it needs, so it would gain nothing.
    """
    sizes = [[outcome.pair_bytes for outcome in prediction.outcomes if outcome.legs] for _, prediction in predicted]
    pair_bytes = scale.size_factor * min((statistics.median(found) for found in sizes if found), default=0)
    slowest_bps = min(port.rate_bps for job, _ in predicted for port in job.fabric.ports) / scale.rate
    most_bytes = min(pair_bytes / TYPICAL_FRAMES, LONGEST_LARGE_FRAME_S * slowest_bps / 8)
    return max((framing for framing in LARGE_FRAMES if framing.mtu <= most_bytes), default=Framing())


def _has_only_a_window(job: Job) -> bool:
    """Whether it has none of the control loops, which need more of the machine to spare."""
    return job.transport.congestion_control == "window" and not job.transport.pfc


def _takes_narrow_margins(job: Job) -> bool:
    """The last transfer of a burst starts twice as late as the mean one, and a collective waits for it."""
    return _has_only_a_window(job) and not any(named.workload.waits_for_slowest for named in job.workloads)


def _takes_any_frames(job: Job) -> bool:
    """Thresholds, buffers, background streams and the limit on slowing a link all assume the usual frames."""
    return (
        _has_only_a_window(job)
        and job.buffer_bytes in (None, DEFAULT_BUFFER_BYTES)
        and not job.streams
        and not any(change.slowed_bps for change in job.changes)
    )

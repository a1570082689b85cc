"""Chooses the fastest scale that this machine should keep up with. All fabrics of a comparison get the same one."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from zcube.engines.emulated.capacity import Capacity
from zcube.engines.emulated.verdict import FEWEST_FRAMES, MOST_DELAY_SHARE
from zcube.testbed.emulation.links import CONTROL_PERIOD_S, PAYLOAD_BYTES
from zcube.testbed.emulation.pfc.limits import limits_for
from zcube.testbed.errors import InputError
from zcube.testbed.fluid.simulation import Prediction
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.job import Job
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.routing import DETOUR, Route
from zcube.testbed.model.scale import Scale, ScaleSettings

# A frame costs more once a fabric's state outgrows the CPU's caches: about three times at 1,024 GPUs,
# which have 48 times the ports of the fabric that is calibrated.
CACHE_MISS_EXPONENT = 0.3
# A queue pair's window is three frames, so shorter transfers would share links coarsely.
TYPICAL_FRAMES = 100
SHORTEST_RUN_S = 2.0
LONGEST_FRAME_S = 2.0
# A link may be slowed by at most this factor. Beyond it, one frame would last about as long as a whole transfer.
MOST_SLOWED = 50
RATE_CHANGE_S = 0.004  # how late a link may change its rate
# PFC's control loop takes about a millisecond, and sometimes several. Links must leave it this long.
PAUSE_MARGIN_S = 0.01
PFC_COST = 1.5  # how much more a frame costs under PFC, which counts it in and out of each switch
# DCQCN's loop gets this long for each of its turns, and for each port whose queue it reads.
CONTROL_TURN_S, CONTROL_PORT_S = 0.003, 25e-6
LONGEST_TRUE_SCALE_S = 600.0  # for one job

PredictedJob = tuple[Job, Prediction]


class Margins(NamedTuple):
    """How far a run keeps from the machine's limits."""

    utilisation: float = 0.4  # the share of the measured capacity that it may use at its peak; the rest absorbs noise
    transfer_s: float = 0.2  # the least that a typical transfer lasts, so that a late millisecond matters little
    window_ratio: float = 1.0  # its queue pairs' windows, over the one that the machine was calibrated with


WIDE_MARGINS = Margins()


def choose_scale(
    predicted: Sequence[PredictedJob], forced: ScaleSettings, capacity: Capacity | None, margins: Margins = WIDE_MARGINS
) -> Scale:
    """Return the scale, keeping any values that the user has `forced`. A forced rate needs no `capacity`."""
    predicted = [
        (job, prediction) for job, prediction in predicted if prediction.busy_s and _sent_over_fabric(prediction)
    ]
    if not predicted:
        return Scale(forced.rate or 10_000, forced.stretch or 1)
    if forced.rate:
        rate = forced.rate
        _check_frame_time([job for job, _ in predicted], rate)
    else:
        assert capacity
        load = max(_machine_load(job, prediction, capacity, margins.window_ratio) for job, prediction in predicted)
        rate = max(1.0, load / margins.utilisation)
        rate = max(rate, *(_rate_for_control_loops(job) for job, _ in predicted))
    if forced.stretch:
        return Scale(forced.rate or _round_up(rate), forced.stretch)
    if _fits_true_scale(predicted, rate):
        return Scale(forced.rate or _round_up(rate), forced.rate or _round_up(rate))

    pair_bytes = [
        _typical_size([outcome.pair_bytes for outcome in _sent_over_fabric(prediction)]) for _, prediction in predicted
    ]
    # A fabric that splits transfers much more finely than another, as spraying does, gets only half as many frames.
    size_factor = TYPICAL_FRAMES * PAYLOAD_BYTES / min(max(pair_bytes), 2 * min(pair_bytes))
    job, prediction = predicted[0]
    transfer_s = (
        8
        * _typical_size([outcome.transfer.size_bytes for outcome in _sent_over_fabric(prediction)])
        / job.fabric.nic_bps
    )
    shortest_busy_s = min(prediction.busy_s for _, prediction in predicted)
    least_stretch = max(margins.transfer_s / transfer_s, SHORTEST_RUN_S / shortest_busy_s)
    least_stretch = max(least_stretch, *(_stretch_for_slowdowns(job, prediction) for job, prediction in predicted))
    spare = max(1.0, least_stretch / (size_factor * rate))
    if forced.rate:
        return Scale(rate, size_factor * rate * min(spare, 4))
    # If the run must last longer than the machine needs, spend the extra time equally on slower links and more frames.
    rate = _round_up(rate * math.sqrt(spare))
    return Scale(rate, _round_up(max(least_stretch, size_factor * rate), digits=3))


def scale_for_programs(jobs: Sequence[Job], forced: ScaleSettings, capacity: Capacity | None) -> Scale:
    """Programs' traffic is not known, so allow for all of them sending at full rate. Their bytes stay as they are."""
    if forced.rate:
        _check_frame_time(jobs, forced.rate)
        return Scale(forced.rate, forced.rate)
    assert capacity
    rate = 1.0
    for job in jobs:
        fabric, (first, *others) = job.fabric, job.program_gpus
        hops = max((len(route.ports) for gpu in others for route in job.router.candidates(first, gpu)), default=0)
        peak_load_bps = hops * len(job.program_gpus) * fabric.nic_bps
        load = _load_of(job, fabric.ports[0].rate_bps, peak_load_bps, capacity)
        rate = max(rate, load / WIDE_MARGINS.utilisation, _rate_for_control_loops(job))
    return Scale(_round_up(rate), _round_up(rate))


def check_slowdowns(job: Job) -> None:
    """Refuse an event that slows a link too much for real packets to be timed."""
    fabric = job.fabric
    for change in job.changes:
        for cable, rate_bps in change.slowed_bps.items():
            if rate_bps < (least_bps := fabric.ports[2 * cable].rate_bps / MOST_SLOWED):
                raise InputError(
                    f"the event at {change.time_s:g} s: with real packets {fabric.port_name(2 * cable)} cannot be "
                    f"timed below {format_rate(least_bps)}; raise the rate or take it down"
                )


def connections_needed(outcomes: list[Outcome]) -> Counter[Route]:
    """Return the most queue pairs that each route has at once, if each lasts 1.5 times as long as predicted.

    Detours are left out: they have no rules until something has failed.
    """
    legs = [leg for outcome in outcomes for leg in outcome.legs if leg.route.lane != DETOUR]
    starts = [(leg.start_s, -1, leg.route) for leg in legs]  # negated, so that a start sorts before an end
    ends = [(leg.start_s + 1.5 * ((leg.end_s or leg.start_s) - leg.start_s), 1, leg.route) for leg in legs]
    active: Counter[Route] = Counter()
    peak: Counter[Route] = Counter()
    for _, negated_step, route in sorted(starts + ends):
        active[route] -= negated_step
        peak[route] = max(peak[route], active[route])
    return peak


def most_at_once(outcomes: list[Outcome]) -> int:
    """Return how many queue pairs are sending at the busiest moment."""
    legs = [leg for outcome in outcomes for leg in outcome.legs]
    steps = sorted([(leg.start_s, 1) for leg in legs] + [(leg.end_s or math.inf, -1) for leg in legs])
    return max(itertools.accumulate(step for _, step in steps), default=0)


def _sent_over_fabric(prediction: Prediction) -> list[Outcome]:
    return [outcome for outcome in prediction.outcomes if outcome.legs]


def _fits_true_scale(predicted: Sequence[PredictedJob], rate: float) -> bool:
    """Whether a case with DCQCN can be run with its real bytes, and only its time stretched."""
    if not any(job.transport.congestion_control == "dcqcn" for job, _ in predicted):
        return False
    sizes = [outcome.pair_bytes for _, prediction in predicted for outcome in _sent_over_fabric(prediction)]
    longest_s = rate * max(prediction.busy_s for _, prediction in predicted)
    return longest_s <= LONGEST_TRUE_SCALE_S and statistics.median(sizes) >= FEWEST_FRAMES * PAYLOAD_BYTES


def _rate_for_control_loops(job: Job) -> float:
    """Return the least rate scale at which the loops of PFC and DCQCN have time to act."""
    fabric, rate = job.fabric, 1.0
    if job.transport.congestion_control == "dcqcn":
        switch_ports = sum(len(fabric.ports_of[switch]) for switch in fabric.switch_nodes)
        rate = (CONTROL_TURN_S + CONTROL_PORT_S * switch_ports) / CONTROL_PERIOD_S
    if job.transport.pfc:
        limits = limits_for(fabric, job.transport)
        for index, port in enumerate(fabric.ports):
            if fabric.tier(index) != "last-hop":
                margin_bytes = min(limits.xon(index), limits.headroom(index))
                rate = max(rate, port.rate_bps * PAUSE_MARGIN_S / (8 * margin_bytes))
    return rate


def _stretch_for_slowdowns(job: Job, prediction: Prediction) -> float:
    """Return the least stretch at which a late change of rate does not matter.

    Bytes that slip through at the old rate would have taken many times as long at the new one.
    """
    slowed = (entry for change in job.changes[: prediction.changes_applied] for entry in change.slowed_bps.items())
    gain = max((job.fabric.ports[2 * cable].rate_bps / rate_bps - 1 for cable, rate_bps in slowed), default=0)
    durations_s = [outcome.completion_s for outcome in _sent_over_fabric(prediction) if outcome.completion_s]
    return RATE_CHANGE_S * gain / (MOST_DELAY_SHARE * statistics.fmean(durations_s)) if durations_s else 0.0


def _machine_load(job: Job, prediction: Prediction, capacity: Capacity, window_ratio: float) -> float:
    """Return the job's load at the real link rates, as a multiple of what the machine can carry."""
    fabric = job.fabric
    legs = (leg for outcome in prediction.outcomes for leg in outcome.legs)
    fastest_pair_bps = max(min(fabric.ports[leg.route.ports[0]].rate_bps, leg.demand_bps) for leg in legs)
    peak_load_bps = prediction.peak_load_bps
    if job.transport.congestion_control == "dcqcn":  # every sender starts at its port's rate, whatever lies ahead
        crossed = {port for outcome in prediction.outcomes for leg in outcome.legs for port in leg.ports}
        peak_load_bps = max(peak_load_bps, sum(fabric.ports[port].rate_bps for port in crossed) / 2)
    return _load_of(job, fastest_pair_bps / window_ratio, peak_load_bps, capacity)


def _load_of(job: Job, fastest_pair_bps: float, peak_load_bps: float, capacity: Capacity) -> float:
    """A queue pair keeps its rate while the emulator's round trip fits inside its window.

    That round trip grows as 1/(1 − utilisation), so the two shares add up.
    """
    size = len(job.fabric.ports) / capacity.ports
    cache_misses = max(1.0, math.pow(size, CACHE_MISS_EXPONENT))
    lone_share = fastest_pair_bps / capacity.lone_frames_per_s * (size if capacity.polls_ports else cache_misses)
    total_share = peak_load_bps / capacity.total_hops_per_s * cache_misses
    return (lone_share + total_share) / (8 * PAYLOAD_BYTES) * (PFC_COST if job.transport.pfc else 1)


def _check_frame_time(jobs: Sequence[Job], rate: float) -> None:
    rates_bps = [port.rate_bps for job in jobs for port in job.fabric.ports]
    rates_bps += [slow for job in jobs for change in job.changes for slow in change.slowed_bps.values()]
    slowest_bps = min(rates_bps)
    highest_rate = slowest_bps * LONGEST_FRAME_S / (8 * PAYLOAD_BYTES)
    if rate > highest_rate:
        raise InputError(
            f"scale.rate: at {rate:,.0f} one frame would take so long that TCP times out; "
            f"stay under {highest_rate:,.0f}"
        )


def _typical_size(sizes: Sequence[float]) -> float:
    """Return the median size, raised where a few huge transfers would otherwise make the run very long."""
    median, mean = statistics.median(sizes), statistics.fmean(sizes)
    return max(median, min(mean / 2, 4 * median), mean / 16)


def _round_up(value: float, digits: int = 2) -> float:
    step = 10.0 ** (math.floor(math.log10(value)) - digits + 1)
    return float(f"{math.ceil(value / step) * step:.{digits}g}")

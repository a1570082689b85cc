"""Chooses the fastest scale at which this machine should stay faithful, one for all fabrics of a comparison."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from scenarios.capacity import Capacity
from scenarios.engines.fluid import Prediction
from scenarios.schema import ScaleSettings
from testbed.emulation.links import PAYLOAD_BYTES
from testbed.errors import InputError
from testbed.fabric import Fabric
from testbed.playback import Outcome
from testbed.routing import Route
from testbed.scale import Scale

# The share of the machine's measured capacity that a run may use at its peak. The rest absorbs noise.
PEAK_UTILISATION = 0.4
# A frame costs more once a fabric's state outgrows the CPU's caches: about three times at 1,024 GPUs,
# which have 48 times the ports of the fabric that is calibrated.
CACHE_MISS_EXPONENT = 0.3
# A queue pair's window is three frames, so shorter transfers would share links coarsely.
TYPICAL_FRAMES = 100
TYPICAL_TRANSFER_S = 0.2
SHORTEST_RUN_S = 2.0
LONGEST_FRAME_S = 2.0

Forecast = tuple[Fabric, Prediction]


def choose_scale(forecasts: Sequence[Forecast], forced: ScaleSettings, capacity: Capacity | None) -> Scale:
    """`capacity` is needed only if the rate is not forced."""
    fabric, prediction = forecasts[0]
    sent = [outcome for outcome in prediction.outcomes if outcome.routes]
    if not sent:
        return Scale(forced.rate or 10_000, forced.stretch or 1)
    if forced.rate:
        rate = forced.rate
        _check_frame_time(forecasts, rate)
    else:
        assert capacity
        rate = max(1.0, *(_strain(*forecast, capacity) / PEAK_UTILISATION for forecast in forecasts))
    if forced.stretch:
        return Scale(forced.rate or _round_up(rate), forced.stretch)

    pair_bytes = _typical([size for outcome in sent for _, size in outcome.shares()])
    size_factor = TYPICAL_FRAMES * PAYLOAD_BYTES / pair_bytes
    transfer_s = 8 * _typical([outcome.transfer.size_bytes for outcome in sent]) / fabric.nic_bps
    shortest_busy_s = min(prediction.busy_s for _, prediction in forecasts)
    least_stretch = max(TYPICAL_TRANSFER_S / transfer_s, SHORTEST_RUN_S / shortest_busy_s)
    spare = max(1.0, least_stretch / (size_factor * rate))
    if forced.rate:
        return Scale(rate, size_factor * rate * min(spare, 4))
    # Where the clock and not the machine sets the pace, the time goes half to slower links, half to more frames.
    rate = _round_up(rate * math.sqrt(spare))
    return Scale(rate, _round_up(max(least_stretch, size_factor * rate), digits=3))


def connections_needed(outcomes: list[Outcome]) -> Counter[Route]:
    """How many queue pairs each route has at once, allowing each to last half as long again as predicted."""
    events = sorted(
        (outcome.start_s + 1.5 * (outcome.completion_s or 0) * (step < 0), -step, route)
        for outcome in outcomes
        for route in outcome.routes
        for step in (1, -1)
    )
    active: Counter[Route] = Counter()
    peak: Counter[Route] = Counter()
    for _, negated_step, route in events:
        active[route] -= negated_step
        peak[route] = max(peak[route], active[route])
    return peak


def _strain(fabric: Fabric, prediction: Prediction, capacity: Capacity) -> float:
    """How many times over the workload would use up the machine at the real link rates.

    A queue pair keeps its rate while the emulator's round trip fits inside its window. That round trip
    grows as 1/(1 − utilisation), so the two shares add up.
    """
    fastest_pair_bps = max(
        min(fabric.ports[outcome.routes[0].ports[0]].rate_bps, fabric.nic_bps / len(outcome.routes))
        for outcome in prediction.outcomes
        if outcome.routes
    )
    size = len(fabric.ports) / capacity.ports
    cache_misses = max(1.0, math.pow(size, CACHE_MISS_EXPONENT))
    lone_share = fastest_pair_bps / capacity.lone_frames_per_s * (size if capacity.polls_ports else cache_misses)
    total_share = prediction.peak_load_bps / capacity.total_hops_per_s * cache_misses
    return (lone_share + total_share) / (8 * PAYLOAD_BYTES)


def _check_frame_time(forecasts: Sequence[Forecast], rate: float) -> None:
    slowest_bps = min(port.rate_bps for fabric, _ in forecasts for port in fabric.ports)
    highest = slowest_bps * LONGEST_FRAME_S / (8 * PAYLOAD_BYTES)
    if rate > highest:
        raise InputError(
            f"scale.rate: at {rate:,.0f} one frame would outlast TCP's patience; stay under {highest:,.0f}"
        )


def _typical(sizes: Sequence[float]) -> float:
    """The median. Where a few huge transfers would then take very long, it gets by on a quarter of the frames."""
    median, mean = statistics.median(sizes), statistics.fmean(sizes)
    return max(median, min(mean / 2, 4 * median), mean / 16)


def _round_up(value: float, digits: int = 2) -> float:
    step = 10.0 ** (math.floor(math.log10(value)) - digits + 1)
    return float(f"{math.ceil(value / step) * step:.{digits}g}")

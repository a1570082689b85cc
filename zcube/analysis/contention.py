"""Where and when transfers asked more of a port than it can carry. It needs no queues, so any engine has it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.job import Job
from zcube.testbed.model.outcome import Leg

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Contention:
    """Indexed by port. What is offered is what the senders' NIC ports would push if nothing held them back."""

    overloaded_s: Floats
    peak_offered_bps: Floats
    peak_at_s: Floats


def contention(job: Job, legs: list[Leg]) -> Contention:
    """The legs must have ended."""
    fabric = job.fabric
    rates_bps = np.array([port.rate_bps for port in fabric.ports])
    result = Contention(*np.zeros((3, len(rates_bps))))
    crossings = [
        (port, leg.route.ports[0], leg.start_s, leg.end_s or 0.0, float(leg.demand_bps))
        for leg in legs
        for port in leg.route.ports[1:]
    ]
    if not crossings:
        return result
    last_end_s = max(crossing[3] for crossing in crossings)
    crossings += [
        (port, route.ports[0], 0.0, last_end_s, stream.rate_bps)
        for stream, route in job.routed_streams()
        for port in route.ports[1:]
    ]
    slowed = {port for change in job.changes for cable in change.slowed_bps for port in (2 * cable, 2 * cable + 1)}
    crossings += [(port, port, change.time_s, change.time_s, 0.0) for change in job.changes for port in slowed]
    port, source, start_s, end_s, demand_bps = np.array(crossings).T
    ports, sources = np.tile(port.astype(np.int64), 2), np.tile(source.astype(np.int64), 2)
    # Whole bits per second add up exactly, so each running sum is back at zero when its group ends.
    times_s, steps = np.concatenate([start_s, end_s]), np.concatenate([demand_bps, -demand_bps]).round()

    # However many queue pairs leave one NIC port, together they offer no more than its rate.
    order = np.lexsort((steps, times_s, sources, ports))
    steps[order] = np.diff(np.minimum(np.cumsum(steps[order]), rates_bps[sources[order]].round()), prepend=0)

    order = np.lexsort((times_s, ports))
    ports, times_s, offered_bps = ports[order], times_s[order], np.cumsum(steps[order])
    lasts_s = np.diff(times_s, append=times_s[-1])
    offered_bps[lasts_s <= 0] = 0
    limits_bps = rates_bps[ports]
    for change in job.changes if slowed else ():
        limits_bps = np.where(times_s >= change.time_s, np.array(change.rates_bps(fabric))[ports], limits_bps)
    np.add.at(result.overloaded_s, ports, np.where(offered_bps > 1.001 * limits_bps, lasts_s, 0.0))
    by_peak = np.lexsort((lasts_s, offered_bps))  # the last assignment to a port wins
    result.peak_offered_bps[ports[by_peak]] = offered_bps[by_peak]
    result.peak_at_s[ports[by_peak]] = (times_s + lasts_s / 2)[by_peak]
    return result

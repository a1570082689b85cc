"""Where and when transfers asked more of a port than it can carry. It needs no queues, so any engine has it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testbed.playback import Job, Outcome

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Contention:
    """Indexed by port. What is offered is what the senders' NIC ports would push if nothing held them back."""

    overloaded_s: Floats
    peak_offered_bps: Floats
    peak_at_s: Floats


def contention(job: Job, outcomes: list[Outcome]) -> Contention:
    fabric = job.router.fabric
    rates_bps = np.array([port.rate_bps for port in fabric.ports])
    result = Contention(*np.zeros((3, len(rates_bps))))
    crossings = [
        (port, route.ports[0], outcome.start_s, end_s, fabric.nic_bps / len(outcome.routes))
        for outcome in outcomes
        for index, end_s in outcome.ends_s.items()
        for route in [outcome.routes[index]]
        for port in route.ports[1:]
    ]
    if not crossings:
        return result
    last_end_s = max(crossing[3] for crossing in crossings)
    crossings += [
        (port, route.ports[0], 0.0, last_end_s, stream.rate_bps)
        for stream, route in job.background()
        for port in route.ports[1:]
    ]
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
    np.add.at(result.overloaded_s, ports, lasts_s * (offered_bps > 1.001 * rates_bps[ports]))
    by_peak = np.lexsort((lasts_s, offered_bps))  # the last assignment to a port wins
    result.peak_offered_bps[ports[by_peak]] = offered_bps[by_peak]
    result.peak_at_s[ports[by_peak]] = (times_s + lasts_s / 2)[by_peak]
    return result

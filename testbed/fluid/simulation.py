"""Plays a job on the fluid model: queue pairs share links max-min fairly, and reroute the moment a cable fails."""

from dataclasses import dataclass
from functools import partial

from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.measurements import BulkTotals
from zcube.testbed.model.observer import Observer
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.playback import Playback


@dataclass(frozen=True)
class Prediction:
    outcomes: list[Outcome]
    changes_applied: int  # those that came before the run ended
    peak_load_bps: float  # the highest sum, over all ports, of the rate they carried
    busy_s: float  # the time during which the fabric carried anything
    records: dict[str, object]  # by workload
    bulk: BulkTotals | None = None


def simulate(job: Job, observer: Observer | None = None, rate_share: float = 1.0) -> Prediction:
    """With a `rate_share` below 1, every link has only that share of its rate."""
    from zcube.testbed.fluid.carriers import FluidCarrier, PriorityCarrier  # numba is slow to load

    background_load_bps = sum(stream.rate_bps * len(route.ports) for stream, route in job.routed_streams())
    capacities, priority = partial(spare_capacities, job, rate_share=rate_share), job.bulk_priority
    carrier = (
        FluidCarrier(capacities, observer)
        if priority == "same"
        else PriorityCarrier(capacities, priority == "higher", observer)
    )
    playback = Playback(job, carrier, observer)
    outcomes = playback.run()
    if observer:
        observer.observe(carrier.link_use())
    busy_s = playback.now_s if job.streams else carrier.busy_s
    peak_load_bps = carrier.peak_load + background_load_bps
    return Prediction(outcomes, playback.changes_applied, peak_load_bps, busy_s, playback.records, playback.bulk_totals)


def spare_capacities(job: Job, change: Change | None = None, rate_share: float = 1.0) -> list[float]:
    """Each port's rate, at the start or after a change, less its background traffic."""
    fabric = job.fabric
    rates_bps = change.rates_bps(fabric) if change else [port.rate_bps for port in fabric.ports]
    capacities_bps = list(rates_bps)
    for stream, route in job.routed_streams():
        if change and not job.router.without(change.down).carries(route):
            raise InputError(
                f"the event at {change.time_s:g} s cuts the background stream g{stream.src} → g{stream.dst}, "
                "which cannot change its path; leave out workload.background, or try another seed"
            )
        for port in route.ports:
            capacities_bps[port] -= stream.rate_bps
            if capacities_bps[port] <= 0:
                raise InputError(
                    f"background traffic alone fills {fabric.port_name(port)} "
                    f"({format_rate(rates_bps[port])}); lower workload.background.rate"
                )
    return [rate_share * rate_bps for rate_bps in capacities_bps]

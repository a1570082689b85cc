"""Plays a job on the fluid model: queue pairs share links max-min fairly, and reroute the moment a cable fails."""

from dataclasses import dataclass

from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import Observer
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.playback import Playback


@dataclass(frozen=True)
class Prediction:
    outcomes: list[Outcome]
    changes_applied: int  # those that came before the run ended
    peak_load_bps: float  # the highest sum, over all ports, of the rate they carried
    busy_s: float  # the time during which the fabric carried anything
    records: dict[str, object]  # by workload


class _FluidCarrier:
    def __init__(self, job: Job) -> None:
        from zcube.testbed.fluid.solver import Solver  # numba is slow to load

        self.solver = Solver(spare_capacities(job))
        self.busy_s = 0.0
        self._job = job
        self._legs: dict[int, Leg] = {}
        self._flows: dict[Leg, int] = {}

    def start(self, leg: Leg) -> None:
        flow = self._flows[leg] = self.solver.add(leg.route.ports, 8 * leg.size_bytes)
        self._legs[flow] = leg

    def stop(self, leg: Leg) -> float:
        flow = self._flows.pop(leg)
        del self._legs[flow]
        return self.solver.remove(flow) / 8

    def apply(self, change: Change) -> None:
        for port, capacity_bps in enumerate(spare_capacities(self._job, change)):
            self.solver.set_capacity(port, capacity_bps)

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        before_s = self.solver.now_s
        flows = self.solver.advance(until_s)
        if self._legs:
            self.busy_s += self.solver.now_s - before_s
        ended = [self._legs.pop(flow) for flow in flows]
        for leg in ended:
            del self._flows[leg]
        return self.solver.now_s, ended


def simulate(job: Job, observer: Observer | None = None) -> Prediction:
    background_load_bps = sum(stream.rate_bps * len(route.ports) for stream, route in job.routed_streams())
    carrier = _FluidCarrier(job)
    playback = Playback(job, carrier, observer)
    outcomes = playback.run()
    busy_s = carrier.solver.now_s if job.streams else carrier.busy_s
    peak_load_bps = carrier.solver.peak_load + background_load_bps
    return Prediction(outcomes, playback.changes_applied, peak_load_bps, busy_s, playback.records)


def spare_capacities(job: Job, change: Change | None = None) -> list[float]:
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
    return capacities_bps

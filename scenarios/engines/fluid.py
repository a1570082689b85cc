"""The `fluid` engine, and the ideal times against which every engine is measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from testbed.errors import InputError
from testbed.fluid.solver import Solver
from testbed.playback import Job, Outcome, Playback
from testbed.units import format_rate

Flow = tuple[tuple[int, int], float]  # two links, and bytes


@dataclass(frozen=True)
class Prediction:
    outcomes: list[Outcome]
    peak_load_bps: float  # the highest sum, over all ports, of the rate they carried
    busy_s: float  # the time during which the fabric carried anything


class _FluidCarrier:
    def __init__(self, capacities_bps: list[float]) -> None:
        self.solver = Solver(capacities_bps)
        self.busy_s = 0.0
        self._owners: dict[int, tuple[Outcome, int]] = {}

    def start(self, outcome: Outcome) -> None:
        for index, (route, size_bytes) in enumerate(outcome.shares()):
            self._owners[self.solver.add(route.ports, 8 * size_bytes)] = outcome, index

    def advance(self, until_s: float) -> tuple[float, list[Outcome]]:
        before_s = self.solver.now_s
        flows = self.solver.advance(until_s)
        now_s = self.solver.now_s
        if self._owners:
            self.busy_s += now_s - before_s
        pairs = map(self._owners.pop, flows)
        return now_s, [outcome for outcome, index in pairs if outcome.end_queue_pair(index, now_s)]


def simulate(job: Job) -> Prediction:
    background_load_bps = sum(stream.rate_bps * len(route.ports) for stream, route in job.background())
    carrier = _FluidCarrier(_spare_capacities(job))
    outcomes = Playback(job, carrier).run()
    busy_s = carrier.solver.now_s if job.workload.background else carrier.busy_s
    return Prediction(outcomes, carrier.solver.peak_load + background_load_bps, busy_s)


def ideal_times(job: Job, outcomes: list[Outcome]) -> list[float]:
    """Each transfer's duration on a non-blocking fabric, where only the two NICs can hold it up."""
    fabric = job.router.fabric
    capacities_bps = [fabric.nic_bps] * (2 * fabric.gpus)  # each NIC's sending side, then its receiving side
    for stream in job.workload.background:
        capacities_bps[2 * stream.src] -= stream.rate_bps
        capacities_bps[2 * stream.dst + 1] -= stream.rate_bps

    def whole(outcome: Outcome) -> list[Flow]:
        transfer = outcome.transfer
        return [((2 * transfer.src, 2 * transfer.dst + 1), transfer.size_bytes)]

    return _replay(job, outcomes, capacities_bps, whole)


def port_bound_times(job: Job, outcomes: list[Outcome]) -> list[float]:
    """As `ideal_times`, but each queue pair keeps to the two NIC ports that it was given."""

    def by_port(outcome: Outcome) -> list[Flow]:
        return [((route.ports[0], route.ports[-1]), size_bytes) for route, size_bytes in outcome.shares()]

    return _replay(job, outcomes, _spare_capacities(job), by_port)


def _replay(
    job: Job, outcomes: list[Outcome], capacities_bps: list[float], flows_of: Callable[[Outcome], list[Flow]]
) -> list[float]:
    """Durations over other links than the fabric's, for the same starts and sizes."""
    solver = Solver(capacities_bps)
    durations_s = [8 * outcome.transfer.size_bytes / job.nvlink_bps for outcome in outcomes]
    running: dict[int, int] = {}

    def run_until(time_s: float) -> None:
        while solver.now_s < time_s and (running or time_s < math.inf):
            for index in map(running.pop, solver.advance(time_s)):
                durations_s[index] = solver.now_s - outcomes[index].start_s

    for index in sorted(range(len(outcomes)), key=lambda index: outcomes[index].start_s):
        if outcomes[index].routes:
            run_until(outcomes[index].start_s)
            for links, size_bytes in flows_of(outcomes[index]):
                running[solver.add(links, 8 * size_bytes)] = index
    run_until(math.inf)
    return durations_s


def _spare_capacities(job: Job) -> list[float]:
    """Each port's rate, less its background traffic."""
    fabric = job.router.fabric
    capacities_bps = [port.rate_bps for port in fabric.ports]
    for stream, route in job.background():
        for port in route.ports:
            capacities_bps[port] -= stream.rate_bps
            if capacities_bps[port] <= 0:
                raise InputError(
                    f"background traffic alone fills {fabric.port_name(port)} "
                    f"({format_rate(fabric.ports[port].rate_bps)}); lower workload.background.rate"
                )
    return capacities_bps

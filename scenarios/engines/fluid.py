"""The `fluid` engine, and the ideal times against which every engine is measured."""

import math
from dataclasses import dataclass

from testbed.errors import InputError
from testbed.fluid.solver import Solver
from testbed.playback import Job, Outcome, Playback
from testbed.units import format_rate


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
    fabric = job.router.fabric
    capacities_bps = [port.rate_bps for port in fabric.ports]
    background_load_bps = 0.0
    for stream, route in job.background():
        background_load_bps += stream.rate_bps * len(route.ports)
        for port in route.ports:
            capacities_bps[port] -= stream.rate_bps
            if capacities_bps[port] <= 0:
                raise InputError(
                    f"background traffic alone fills {fabric.port_name(port)} "
                    f"({format_rate(fabric.ports[port].rate_bps)}); lower workload.background.rate"
                )
    carrier = _FluidCarrier(capacities_bps)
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
    solver = Solver(capacities_bps)
    ideal_s = [8 * outcome.transfer.size_bytes / job.nvlink_bps for outcome in outcomes]
    running: dict[int, int] = {}

    def run_until(time_s: float) -> None:
        while solver.now_s < time_s and (running or time_s < math.inf):
            for index in map(running.pop, solver.advance(time_s)):
                ideal_s[index] = solver.now_s - outcomes[index].start_s

    for index in sorted(range(len(outcomes)), key=lambda index: outcomes[index].start_s):
        if outcomes[index].routes:
            transfer = outcomes[index].transfer
            run_until(outcomes[index].start_s)
            running[solver.add((2 * transfer.src, 2 * transfer.dst + 1), 8 * transfer.size_bytes)] = index
    run_until(math.inf)
    return ideal_s

"""Replays a run's transfers, with the same starts and sizes, in models that each leave out a cause of delay."""

import math
from collections.abc import Callable, Sequence

from zcube.testbed.fluid.simulation import spare_capacities
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.outcome import Outcome

Flow = tuple[float, Sequence[int], float]  # start, links, bytes


def ideal_times(job: Job, outcomes: Sequence[Outcome]) -> list[float]:
    """Each transfer's duration on a non-blocking fabric that never fails, where only the two NICs hold it up."""
    weights = _nic_weights(job, outcomes)
    fabric = job.fabric
    capacities_bps = [fabric.nic_bps] * (2 * fabric.gpus)  # each NIC's sending side, then its receiving side
    for stream in job.streams:
        capacities_bps[2 * stream.src] -= stream.rate_bps
        capacities_bps[2 * stream.dst + 1] -= stream.rate_bps

    def between_nics(outcome: Outcome) -> list[Flow]:
        transfer, parts = outcome.transfer, weights[outcome.workload]
        return [(outcome.start_s, (2 * transfer.src, 2 * transfer.dst + 1), transfer.size_bytes / parts)] * parts

    return _replay(job, outcomes, between_nics, capacities_bps)


def _nic_weights(job: Job, outcomes: Sequence[Outcome]) -> dict[str, int]:
    """A NIC is shared among queue pairs, so a workload that has more of them gets more of it, on any fabric.

    The weights are equal if the routing policy has split transfers in its own way, as `spray` does.
    """
    queue_pairs = {named.name: named.queue_pairs for named in job.workloads}
    common = math.gcd(*queue_pairs.values())
    if any(outcome.legs and outcome.first_legs != queue_pairs[outcome.workload] for outcome in outcomes):
        return dict.fromkeys(queue_pairs, 1)
    return {name: count // common for name, count in queue_pairs.items()}


def port_bound_times(job: Job, outcomes: Sequence[Outcome]) -> list[float]:
    """As `ideal_times`, but each queue pair keeps to the two NIC ports that it was given."""

    def by_port(outcome: Outcome) -> list[Flow]:
        return [(leg.start_s, (leg.route.ports[0], leg.route.ports[-1]), leg.size_bytes) for leg in outcome.legs]

    return _replay(job, outcomes, by_port, spare_capacities(job))


def fair_times(job: Job, outcomes: Sequence[Outcome]) -> list[float]:
    """Each transfer's duration on the routes that it took, but with links shared fairly and never paused."""

    def by_leg(outcome: Outcome) -> list[Flow]:
        return [(leg.start_s, leg.route.ports, leg.size_bytes) for leg in outcome.legs]

    return _replay(job, outcomes, by_leg, spare_capacities(job), job.changes)


def _replay(
    job: Job,
    outcomes: Sequence[Outcome],
    flows_of: Callable[[Outcome], list[Flow]],
    capacities_bps: list[float],
    changes: Sequence[Change] = (),
) -> list[float]:
    from zcube.testbed.fluid.solver import Solver  # numba is slow to load

    solver = Solver(capacities_bps)
    durations_s = [8 * outcome.transfer.size_bytes / job.nvlink_bps for outcome in outcomes]
    running: dict[int, int] = {}
    to_come = list(reversed(changes))

    def run_until(time_s: float) -> None:
        while solver.now_s < time_s and (running or time_s < math.inf):
            if to_come and to_come[-1].time_s <= solver.now_s:
                for link, capacity_bps in enumerate(spare_capacities(job, to_come.pop())):
                    solver.set_capacity(link, capacity_bps)
            for index in map(running.pop, solver.advance(min(time_s, to_come[-1].time_s) if to_come else time_s)):
                durations_s[index] = solver.now_s - outcomes[index].start_s

    flows = [
        (index, flow) for index, outcome in enumerate(outcomes) if outcome.over_fabric for flow in flows_of(outcome)
    ]
    for index, (start_s, links, size_bytes) in sorted(flows, key=lambda entry: entry[1][0]):
        run_until(start_s)
        running[solver.add(links, 8 * size_bytes)] = index
    run_until(math.inf)
    return durations_s

"""Turns a job into what packet simulators call flows: one for each queue pair, at a fixed time."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from zcube.testbed.errors import InputError
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.io.wording import counted
from zcube.testbed.model.job import Job
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.routing import Route
from zcube.traffic.workloads.common.schedule import Schedule

MAX_FLOWS = 10_000_000


class RoutedFlow(NamedTuple):
    start_s: float
    src: int  # the GPU whose NIC sends it, which may be a relay
    dst: int
    size_bytes: int
    route: Route
    end_s: float  # on the fluid engine


def flows_of(job: Job) -> tuple[list[RoutedFlow], list[str]]:
    """Run a job on the fluid engine. Return its flows in order of their starts, and notes on how they differ from it.

    A flow file holds no failures and no background streams, so the job is run without them.
    """
    workloads = tuple(replace(named, background=()) for named in job.workloads)
    prediction = simulate(replace(job, workloads=workloads, changes=()))
    outcomes = prediction.outcomes
    sent = [outcome for outcome in outcomes if outcome.over_fabric]
    flows, relayed = [], 0
    for outcome in sent:
        transfer, legs = outcome.transfer, outcome.legs
        sender = job.fabric.ports[legs[0].route.ports[0]].node
        if sender != transfer.src:
            relayed += 1
        for leg, size_bytes in zip(legs, _whole_bytes(transfer.size_bytes, legs), strict=False):
            if size_bytes:
                end_s = leg.end_s or leg.start_s
                flows.append(RoutedFlow(leg.start_s, sender, transfer.dst, size_bytes, leg.route, end_s))

    notes = []
    if prediction.bulk:
        notes.append(
            "Dispatch and combine are left out; set workload.exchanges to merged to export them as large flows."
        )
    if len(flows) > len(sent):
        notes.append(
            f"Each queue pair is a flow: {counted(len(sent), 'transfer')} became {len(flows):,} flows. "
            "A transfer ends with its last flow. To run this file in zcube, set queue_pairs to 1."
        )
    if relayed:
        notes.append(
            f"The NVLink hop of {counted(relayed, 'relayed transfer')} is left out. Such a transfer's flows start at "
            "the relay: the GPU of the sender's server that has a path to the receiver."
        )
    if len(sent) < len(outcomes):
        notes.append(f"Left out: {counted(len(outcomes) - len(sent), 'transfer')} inside a server.")
    if job.streams:
        notes.append(f"Left out: {counted(len(job.streams), 'background stream')}, since a flow has no fixed rate.")
    if not all(isinstance(named.workload, Schedule) for named in workloads):
        notes.append(
            "This workload reacts to the network, and a flow file cannot. Its start times and receivers are those of "
            "a run on the fluid engine, NVLink steps included; flows no longer wait for each other."
        )
    return sorted(flows, key=lambda flow: flow[:3]), notes


def cut_to_fit(flows: Sequence[RoutedFlow], max_bytes: int) -> list[RoutedFlow]:
    """Cut flows that are too large into equal parts, which start together.

    Links are shared by flow, so three parts would take three shares. To keep the shares as they were, all the flows
    that compete with each other are cut into the same number of parts.
    """
    if all(flow.size_bytes <= max_bytes for flow in flows):
        return list(flows)
    counts: dict[int, int] = {}
    for group in _competing_groups(flows):
        counts |= dict.fromkeys(group, -(-max(flows[index].size_bytes for index in group) // max_bytes))
    if (total := sum(counts.values())) > MAX_FLOWS:
        raise InputError(
            f"this format holds at most {max_bytes:,} bytes in a flow, so the workload would need {total:,} flows, "
            f"and the limit is {MAX_FLOWS:,}; use smaller or fewer transfers"
        )
    return [
        flow._replace(size_bytes=size_bytes)
        for index, flow in enumerate(flows)
        for size_bytes in _equal_parts(flow.size_bytes, counts[index])
    ]


def _competing_groups(flows: Sequence[RoutedFlow]) -> list[set[int]]:
    """Group the indices of flows that use a port at the same time, directly or through other flows."""
    from networkx.utils import UnionFind

    groups = UnionFind(range(len(flows)))
    last_to_end: dict[int, tuple[float, int]] = defaultdict(lambda: (0.0, 0))  # by port: when, and which flow
    for index, flow in enumerate(flows):
        for port in flow.route.ports:
            busy_until_s, other = last_to_end[port]
            if flow.start_s < busy_until_s:
                groups.union(index, other)
            last_to_end[port] = max(last_to_end[port], (flow.end_s, index))
    return list(groups.to_sets())


def _whole_bytes(size_bytes: int, legs: Sequence[Leg]) -> list[int]:
    """The legs' sizes, rounded so that they add up to the transfer's."""
    if len({leg.size_bytes for leg in legs}) == 1:
        return _equal_parts(size_bytes, len(legs))
    totals = [0, *map(round, itertools.accumulate(leg.size_bytes for leg in legs[:-1])), size_bytes]
    return [after - before for before, after in itertools.pairwise(totals)]


def _equal_parts(size_bytes: int, count: int) -> list[int]:
    """Sizes that add up to `size_bytes`. None is empty, since htsim takes a size of 0 as endless."""
    count = min(count, size_bytes)
    return [(size_bytes + part) // count for part in range(count)]

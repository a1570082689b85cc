"""A run as the rows of its CSV files."""

from collections.abc import Iterator, Sequence

import numpy as np

from zcube.analysis.backpressure import Backpressure
from zcube.analysis.measurement import Measurement
from zcube.analysis.transfer_rows import TransferRows
from zcube.results.rows import LinkUseColumns, NodeRow, PauseRow, PortRow, QueueColumns, RateRow, RunRows
from zcube.results.run import QueueSamples
from zcube.testbed.formats.listing import end_of
from zcube.testbed.model.fabric import Fabric, cable_of, peer
from zcube.testbed.model.measurements import RateSample


def run_rows(measurement: Measurement) -> RunRows:
    queues, traced, roce = measurement.run.queues, measurement.backpressure, measurement.run.roce
    return RunRows(
        transfers=TransferRows(measurement),
        ports=list(_ports(measurement)),
        nodes=list(node_rows(measurement)),
        queues=_queues(measurement.fabric, queues) if queues else None,
        pauses=list(_pauses(measurement, traced)) if traced else None,
        rates=list(_rates(measurement, roce.rates)) if roce else None,
        link_use=_link_use(measurement),
        workloads={
            name: list(analysis.csv_rows(measurement.workloads[name]))
            for name, analysis in measurement.analyses.items()
        },
    )


def _ports(measurement: Measurement) -> Iterator[PortRow]:
    fabric, run, traced = measurement.fabric, measurement.run, measurement.backpressure
    counters, mean_queued = run.counters, measurement.mean_queued_bytes
    peak_queued = measurement.peak_queued_bytes
    failed = {cable for change, _ in run.changes for cable in change.down}
    for index, port in enumerate(fabric.ports):
        yield PortRow(
            case=measurement.job.case,
            port=fabric.port_name(index),
            node=fabric.names[port.node],
            peer=fabric.names[fabric.far_node(index)],
            peer_port=fabric.port_name(peer(index)),
            tier=fabric.tier(index),
            rate_bps=round(port.rate_bps),
            bytes=round(measurement.port_bytes[index]),
            load=round(measurement.port_load[index], 6),
            overloaded_s=measurement.contention.overloaded_s[index],
            emulated_bytes=int(counters.payload_bytes[index]) if counters else None,
            frames=int(counters.frames[index]) if counters else None,
            drops=int(counters.drops[index]) if counters else None,
            mean_queued_bytes=None if mean_queued is None else round(mean_queued[index]),
            peak_queued_bytes=None if peak_queued is None else int(peak_queued[index]),
            ecn_marks=int(counters.marks[index]) if counters else None,
            pauses=traced.counts.get(index, 0) if traced else None,
            paused_s=traced.paused_s.get(index, 0) if traced else None,
            peak_held_bytes=run.pfc.peak_held_bytes[index] if run.pfc else None,
            failed=int(cable_of(index) in failed),
            own_name=":".join(end_of(fabric, index)) if fabric.own_names else None,
        )


def node_rows(measurement: Measurement) -> Iterator[NodeRow]:
    fabric = measurement.fabric
    sent, received = measurement.node_bytes
    for node, name in enumerate(fabric.names):
        role = "gpu" if node < fabric.gpus else fabric.role(node)
        yield NodeRow(measurement.job.case, name, role, round(sent[node]), round(received[node]))


def _queues(fabric: Fabric, samples: QueueSamples) -> QueueColumns:
    ports = np.flatnonzero(samples.queued_bytes.any(axis=0)).tolist()
    return QueueColumns(samples.times_s, {fabric.port_name(port): samples.queued_bytes[:, port] for port in ports})


def _link_use(measurement: Measurement) -> LinkUseColumns | None:
    """Traffic that a model only takes off the ports' rates is spread evenly over the run."""
    fabric, run = measurement.fabric, measurement.run
    if not run.link_use or not run.link_use.times_s[-1]:
        return None
    times_s, sent_bytes = run.link_use
    rates_bps = 8 * np.diff(sent_bytes, axis=0) / np.diff(times_s)[:, None]
    if run.bulk:
        rates_bps += 8 * run.bulk.steady_bytes / times_s[-1]
    for stream, route in () if run.counters else run.job.routed_streams():
        rates_bps[:, list(route.ports)] += stream.rate_bps
    loads = (rates_bps / [port.rate_bps for port in fabric.ports]).round(3).clip(min=0) + 0.0
    ports = np.flatnonzero(loads.any(axis=0)).tolist()
    return LinkUseColumns(times_s, {fabric.port_name(port): loads[:, port] for port in ports})


def _pauses(measurement: Measurement, traced: Backpressure) -> Iterator[PauseRow]:
    fabric = measurement.fabric
    ids = {pause: number for number, pause in enumerate(traced.roots)}
    for pause, root in traced.roots.items():
        further = traced.waited_for[pause]
        yield PauseRow(
            case=measurement.job.case,
            port=fabric.port_name(pause.port),
            peer=fabric.names[fabric.far_node(pause.port)],
            start_s=pause.start_s,
            duration_s=pause.end_s - pause.start_s,
            waited_for=None if pause.cause is None else fabric.port_name(pause.cause),
            root=None if root is None else fabric.port_name(root),
            pauses=pause.pauses,
            paused_s=pause.paused_s,
            id=ids[pause],
            waited_for_id=None if further is None else ids[further],
        )


def _rates(measurement: Measurement, samples: Sequence[RateSample]) -> Iterator[RateRow]:
    names, sampled = measurement.fabric.names, {sample.transfer for sample in samples}
    transfers = {
        outcome.transfer.id: outcome.transfer for outcome in measurement.over_fabric if outcome.transfer.id in sampled
    }
    for number, start_s, end_s, delivered_bps, allowed_bps in samples:
        src, dst = names[transfers[number].src], names[transfers[number].dst]
        allowed = None if allowed_bps is None else round(allowed_bps)
        yield RateRow(measurement.job.case, number, src, dst, start_s, end_s, round(delivered_bps), allowed)

"""The files of one fabric's folder. Each case has its own rows, and its own clock from zero."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zcube.analysis.measurement import Measurement
from zcube.testbed.formats.listing import end_of
from zcube.testbed.io.output import make_directory, write_bytes, write_csv
from zcube.testbed.io.pcap import pcap
from zcube.testbed.model.fabric import cable_of, peer
from zcube.traffic.workloads.serving import requests

FILES = ("transfers.csv", "ports.csv", "nodes.csv", "queues.csv", "pauses.csv", "pauses.pcap", "requests.csv")

_TRANSFERS = (
    "id,src,dst,bytes,start_s,completion_s,ideal_s,avoidable_s,case,via,retransmissions,paths,ports,"
    "waited_s,interruptions,cut_off,victim"
)
_PORTS = (
    "case,port,node,peer,peer_port,tier,rate_bps,bytes,load,overloaded_s,"
    "emulated_bytes,frames,drops,mean_queued_bytes,peak_queued_bytes,ecn_marks,pauses,paused_s,peak_held_bytes,failed,"
    "own_name"
)
_NODES = "case,node,role,sent_bytes,received_bytes"
_PAUSES = "case,port,peer,start_s,duration_s,waited_for,root"

Rows = Iterator[Sequence[object]]


def write_tables(folder: Path, measurements: Sequence[Measurement]) -> None:
    make_directory(folder)
    for name, header, rows in (
        ("transfers", _TRANSFERS, _transfers),
        ("ports", _PORTS, _ports),
        ("nodes", _NODES, _nodes),
    ):
        write_csv(folder / f"{name}.csv", header.split(","), (row for m in measurements for row in rows(m)))
    if served := list(filter(requests.log_of, measurements)):
        write_csv(
            folder / "requests.csv", requests.HEADER.split(","), (row for m in served for row in requests.rows(m))
        )
    if emulated := [(m.case, m.run.emulation) for m in measurements if m.run.emulation]:
        ports = np.flatnonzero(np.any([emulation.queued_bytes.any(axis=0) for _, emulation in emulated], axis=0))
        header_cells = ["case", "time_s", *(measurements[0].fabric.port_name(int(port)) for port in ports)]
        samples = (
            (case, time_s, *queued)
            for case, emulation in emulated
            for time_s, queued in zip(
                emulation.sample_times_s.tolist(), emulation.queued_bytes[:, ports].tolist(), strict=True
            )
        )
        write_csv(folder / "queues.csv", header_cells, samples)
    if logs := [emulation.pause_log for _, emulation in emulated if emulation.pause_log]:
        write_csv(folder / "pauses.csv", _PAUSES.split(","), (row for m in measurements for row in _pauses(m)))
        write_bytes(folder / "pauses.pcap", pcap(sorted((*own, len(own[1])) for log in logs for own in log.captured)))


def _pauses(measurement: Measurement) -> Rows:
    fabric, traced = measurement.fabric, measurement.backpressure
    for pause, root in traced.roots.items() if traced else ():
        yield (
            measurement.case,
            fabric.port_name(pause.port),
            fabric.names[fabric.far_node(pause.port)],
            pause.start_s,
            pause.end_s - pause.start_s,
            *(None if port is None else fabric.port_name(port) for port in (pause.cause, root)),
        )


def _transfers(measurement: Measurement) -> Rows:
    fabric = measurement.fabric
    victims = {victim.outcome for victim in measurement.victims}
    for outcome in sorted(measurement.run.outcomes, key=lambda outcome: outcome.transfer.id):
        transfer, ideal_s = outcome.transfer, measurement.ideal_s[outcome.transfer.id]
        yield (
            transfer.id,
            fabric.names[transfer.src],
            fabric.names[transfer.dst],
            transfer.size_bytes,
            outcome.start_s,
            outcome.completion_s,
            ideal_s,
            None if outcome.completion_s is None else round(outcome.completion_s - ideal_s, 12) + 0.0,
            measurement.case,
            "fabric" if outcome.over_fabric else "nvlink",
            outcome.retransmissions,
            " ".join(">".join(route.nodes(fabric)) for route in outcome.routes),
            " ".join(">".join(map(fabric.port_name, route.ports)) for route in outcome.routes),
            outcome.waited_s,
            outcome.interruptions,
            int(outcome.cut_off),
            int(outcome in victims) if measurement.backpressure else None,
        )


def _ports(measurement: Measurement) -> Rows:
    fabric, emulation, mean_queued = (measurement.fabric, measurement.run.emulation, measurement.mean_queued_bytes)
    traced, failed = measurement.backpressure, {cable for change in measurement.changes for cable in change.down}
    for index, port in enumerate(fabric.ports):
        counted: Sequence[object] = [None] * 6
        paused: Sequence[object] = [None] * 3
        if traced and emulation and emulation.pause_log:
            paused = (
                traced.counts.get(index, 0),
                traced.paused_s.get(index, 0),
                emulation.pause_log.peak_held_bytes[index],
            )
        if emulation and mean_queued is not None:
            counted = (
                emulation.payload_bytes[index],
                emulation.frames[index],
                emulation.drops[index],
                round(mean_queued[index]),
                emulation.queued_bytes[:, index].max(),
                emulation.marks[index],
            )
        yield (
            measurement.case,
            fabric.port_name(index),
            fabric.names[port.node],
            fabric.names[fabric.far_node(index)],
            fabric.port_name(peer(index)),
            fabric.tier(index),
            round(port.rate_bps),
            round(measurement.port_bytes[index]),
            round(measurement.port_load[index], 6),
            measurement.contention.overloaded_s[index],
            *counted,
            *paused,
            int(cable_of(index) in failed),
            ":".join(end_of(fabric, index)) if fabric.own_names else None,
        )


def _nodes(measurement: Measurement) -> Rows:
    fabric = measurement.fabric
    sent, received = measurement.node_bytes
    for node, name in enumerate(fabric.names):
        role = "gpu" if node < fabric.gpus else fabric.role(node)
        yield measurement.case, name, role, round(sent[node]), round(received[node])

"""The CSV files of one fabric's folder. Each case has its own rows, and its own clock from zero."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from scenarios.files import make_directory, write_csv
from scenarios.measurement import Measurement
from testbed.fabric import peer

FILES = ("transfers.csv", "ports.csv", "nodes.csv", "queues.csv")

_TRANSFERS = "id,src,dst,bytes,start_s,completion_s,ideal_s,avoidable_s,case,via,retransmissions,paths,ports"
_PORTS = (
    "case,port,node,peer,peer_port,tier,rate_bps,bytes,load,overloaded_s,"
    "emulated_bytes,frames,drops,mean_queued_bytes,peak_queued_bytes"
)
_NODES = "case,node,role,sent_bytes,received_bytes"

Rows = Iterator[Sequence[object]]


def write_tables(folder: Path, measurements: Sequence[Measurement]) -> None:
    make_directory(folder)
    for name, header, rows in (
        ("transfers", _TRANSFERS, _transfers),
        ("ports", _PORTS, _ports),
        ("nodes", _NODES, _nodes),
    ):
        write_csv(folder / f"{name}.csv", header.split(","), (row for m in measurements for row in rows(m)))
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


def _transfers(measurement: Measurement) -> Rows:
    fabric = measurement.fabric
    for outcome in measurement.run.outcomes:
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
            "fabric" if outcome.routes else "nvlink",
            outcome.retransmissions,
            " ".join(">".join(route.nodes(fabric)) for route in outcome.routes),
            " ".join(">".join(map(fabric.port_name, route.ports)) for route in outcome.routes),
        )


def _ports(measurement: Measurement) -> Rows:
    fabric, emulation, mean_queued = (measurement.fabric, measurement.run.emulation, measurement.mean_queued_bytes)
    for index, port in enumerate(fabric.ports):
        counted: Sequence[object] = [None] * 5
        if emulation and mean_queued is not None:
            counted = (
                emulation.payload_bytes[index],
                emulation.frames[index],
                emulation.drops[index],
                round(mean_queued[index]),
                emulation.queued_bytes[:, index].max(),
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
        )


def _nodes(measurement: Measurement) -> Rows:
    fabric = measurement.fabric
    sent, received = measurement.node_bytes
    for node, name in enumerate(fabric.names):
        role = "gpu" if node < fabric.gpus else fabric.role(node)
        yield measurement.case, name, role, round(sent[node]), round(received[node])

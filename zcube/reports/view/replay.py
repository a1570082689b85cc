"""Turns stored results into the page's messages."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from zcube.analysis.warnings import engine_warnings, fabric_warnings, unfinished_warning
from zcube.reports.comparison import engine_line, fabric_settings
from zcube.reports.view import messages
from zcube.reports.view.messages import MOST_TRANSFERS, Message
from zcube.reports.view.scene import scene
from zcube.results.reader import read_results, read_some_transfers
from zcube.results.rows import RunRows, TransferRow, TransferTimes
from zcube.results.stored_fabric import stored_changes, stored_fabric
from zcube.results.summary import Summary
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.wording import counted
from zcube.testbed.model.fabric import Fabric

_MOST_QUEUE_CELLS = 400_000  # samples × ports that ever queued
_ESTIMATED_INTERVALS = 128


class _Numbers(dict[str, int]):
    """Ports' or nodes' numbers, by their names."""

    def __missing__(self, name: str) -> int:
        raise InputError(f"the fabric has no {name!r:.40}, which a table names; these results have been changed")


def replay(folder: Path) -> list[Message]:
    results = read_results(folder)
    summary = results.summary
    warnings = [unfinished_warning(summary), *engine_warnings(summary)]
    warnings += [warning for case in summary.cases for warning in fabric_warnings(summary, case)]
    found = [messages.run_message(summary.scenario, engine_line(summary), list(dict.fromkeys(filter(None, warnings))))]
    transfers = {
        label: read_some_transfers(folder / label, {case: _shown(rows) for case, rows in cases.items()})
        for label, cases in results.rows.items()
    }
    for case in summary.cases:
        for label in summary.runs(case):
            with located(str(folder / label)):
                found += _track(summary, label, case, results.rows[label][case], transfers[label][case])
    return found


def _track(summary: Summary, label: str, case: str, rows: RunRows, sent: Sequence[TransferRow]) -> Iterator[Message]:
    run, fabric = summary.fabrics[label].cases[case], stored_fabric(summary.fabrics[label].type, rows)
    ports = _Numbers((row.port, port) for port, row in enumerate(rows.ports))
    transfers = [_transfer(row, ports) for row in sent]
    notes = []
    if len(sent) < run.transfers:
        notes.append(f"Only {len(sent):,} of its {run.transfers:,} transfers are listed: the slowest, and a sample.")
    if rows.link_use:
        load_ends_s, loads = (
            rows.link_use.times_s[1:],
            _by_port(rows.link_use.loads, ports, len(rows.link_use.times_s) - 1),
        )
    else:
        load_ends_s, loads = _estimated_loads(fabric, transfers)
        notes += ["These results have no link use over time, so it is estimated from the transfers."] if sent else []
    if run.nvlink_transfers:
        notes.append(f"Not shown: {counted(run.nvlink_transfers, 'transfer')} inside a server, over NVLink.")
    if summary.fabrics[label].sender == "program":
        notes.append("A program's traffic shows as load, and has no transfers.")
    if not rows.queues:
        notes.append(f"The {summary.engine} engine has no queues.")
    elif not run.real_queue_depths:
        notes.append("Queues are as emulated, not a real switch's.")
    yield messages.track_message(
        label,
        case,
        scene(fabric),
        about=fabric_settings(summary.fabrics[label]),
        verdict=run.verdict_text,
        failure=run.failure,
        finding=summary.cases[case].finding,
        explanation=run.explanation,
        notes=notes,
        peaks=[row.peak_queued_bytes or 0 for row in rows.ports],
        listsAll=len(sent) == run.transfers,
        hotLinks=[
            {"port": ports[hot.port], "time": hot.peak_at_s, "offered": hot.peak_offered_bps} for hot in run.hot_links
        ],
        deadlock=[ports[name] for name in run.pfc.deadlock] if run.pfc else [],
    )
    changes = stored_changes(fabric, run.events)
    pauses = [
        messages.pause_entry(
            ports[row.port],
            row.start_s,
            row.start_s + row.duration_s,
            row.paused_s / row.duration_s if row.paused_s and row.duration_s else 1.0,
            row.pauses,
            *(ports[name] if name else None for name in (row.waited_for, row.root)),
        )
        for row in rows.pauses or ()
    ]
    ends_s = [
        *load_ends_s[-1:],
        *(row.start_s + (row.completion_s or 0) for row in sent),
        *(row.start_s + row.duration_s for row in rows.pauses or ()),
        *(change.time_s for _, change in changes),
    ]
    yield messages.update_message(
        messages.track_id(label, case),
        float(max(ends_s, default=0)),
        loads=messages.load_series(load_ends_s, loads),
        queues=_queues(rows, ports),
        transfers=transfers,
        pauses=pauses,
        changes=[messages.change_entry(*change) for change in changes],
    )


def _shown(rows: RunRows) -> set[int]:
    """The places of the transfers to list. Of too many, half are the most delayed, and half are spread evenly."""
    delays = {
        place: (row.completion_s or math.inf) / (row.ideal_s or 1.0)
        for place, row in enumerate(cast(Iterable[TransferTimes], rows.transfers))
        if row.via == "fabric"
    }
    if len(delays) <= MOST_TRANSFERS:
        return set(delays)
    places, half = np.fromiter(delays, int), MOST_TRANSFERS // 2
    slowest = places[np.argsort(np.fromiter(delays.values(), float))[-half:]]
    return {*slowest.tolist(), *places[:: math.ceil(len(places) / half)].tolist()}


def _transfer(row: TransferRow, ports: _Numbers) -> dict[str, Any]:
    paths = (tuple(ports[name] for name in path.split(">")) for path in (row.ports or "").split())
    details = {"victim": row.victim, "ideal": row.ideal_s, "alone": row.alone_s}
    return messages.transfer_entry(row.id, (row.src, row.dst), row.bytes, row.start_s, paths, row, **details)


def _by_port(columns: Mapping[str, NDArray[Any]], ports: _Numbers, length: int) -> NDArray[np.float32]:
    table = np.zeros((length, len(ports)), np.float32)
    for name, column in columns.items():
        table[:, ports[name]] = column
    return table


def _queues(rows: RunRows, ports: _Numbers) -> dict[str, Any] | None:
    """Of too many samples, several in a row become one, with the deepest queue of each port."""
    if not (queues := rows.queues):
        return None
    table = _by_port(queues.queued_bytes, ports, len(queues.times_s))
    step = max(1, math.ceil(len(table) * len(queues.queued_bytes) / _MOST_QUEUE_CELLS))
    return messages.queue_series(queues.times_s[::step], np.maximum.reduceat(table, range(0, len(table), step)))


def _estimated_loads(fabric: Fabric, transfers: Sequence[Mapping[str, Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
    """As if each transfer had gone at a steady rate, shared equally by its paths."""
    ended = [transfer for transfer in transfers if transfer["took"]]
    edges_s = np.linspace(0, max((one["start"] + one["took"] for one in ended), default=1), _ESTIMATED_INTERVALS + 1)
    sent_bytes = np.zeros((_ESTIMATED_INTERVALS, len(fabric.ports)))
    for transfer in ended:
        shares = np.diff(((edges_s - transfer["start"]) / transfer["took"]).clip(0, 1))
        for path in transfer["paths"]:
            sent_bytes[:, path] += (shares * transfer["bytes"] / len(transfer["paths"]))[:, None]
    loads = 8 * sent_bytes / np.diff(edges_s)[:, None] / [port.rate_bps for port in fabric.ports]
    return (edges_s[1:], loads) if ended else (edges_s[:0], loads[:0])

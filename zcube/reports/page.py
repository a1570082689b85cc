"""Builds report.html: one file, with nothing to fetch."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zcube.analysis.warnings import unfinished_warning
from zcube.reports import plots, topology
from zcube.reports.comparison import WorkloadPart, case_text, engine_line, fabric_settings, study_section
from zcube.reports.rate_plot import queues_and_rates
from zcube.reports.rendering import render
from zcube.reports.slowdown_plot import slowdown_by_size
from zcube.results.reader import Results
from zcube.results.rows import PauseRow, RunRows
from zcube.testbed.io.output import write_text
from zcube.traffic.workloads.base.report import CdfPlot

_LINKS_SHOWN = {"nic": 2, "fabric": 8, "last-hop": 2}


def write_report(folder: Path, results: Results) -> Path:
    summary, study = results.summary, study_section(results.summary)
    page = render(
        "report.html.j2",
        summary=summary,
        abilities=summary.engine_info.abilities,
        engine=engine_line(summary),
        unfinished=unfinished_warning(summary),
        settings={label: fabric_settings(fabric) for label, fabric in summary.fabrics.items()},
        cases=[_case(results, case) for case in summary.cases],
        study=study,
        study_plot=plots.draw(study.plot) if study else None,
        legend=[(load, topology.load_colour(load)) for load in (0, 0.01, 0.25, 0.5, 0.75, 1)],
        width=topology.WIDTH,
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _case(results: Results, case: str) -> dict[str, object]:
    """The values that the template needs for one case."""
    text = case_text(results.summary, case)
    rows = {label: results.rows[label][case] for label in text.runs}
    histories = {label: history for label in rows if (history := _queue_history(rows[label]))}
    pauses = {label: spans for label in rows if (spans := _pause_spans(rows[label].pauses or ()))}
    with_rates = {label: run for label, run in rows.items() if run.rates}
    busiest = {label: links for label in rows if (links := _busiest_links(rows[label]))}
    events_s = {label: [event.at_s for event in run.events] for label, run in text.runs.items()}
    return {
        "text": text,
        "workload_plots": {part.name: _workload_plots(part, rows) for part in text.workloads},
        "transfer_plots": {part.name: _transfer_plot(part.name, rows) for part in text.workloads},
        "slowdown_plots": {part.name: _slowdown_plot(part) for part in text.workloads},
        "link_use": plots.link_use_map(busiest) if busiest else None,
        "heat_map": plots.queue_heat_map(histories, events_s) if histories else None,
        "queues_and_rates": queues_and_rates(with_rates) if with_rates else None,
        "pause_timeline": plots.pause_timeline(pauses) if pauses else None,
        "drawings": {label: topology.draw(run.ports, run.nodes) for label, run in rows.items()},
    }


def _workload_plots(part: WorkloadPart, rows: Mapping[str, RunRows]) -> list[str]:
    by_fabric = {label: rows[label].workloads.get(part.name, ()) for label in part.view.metrics}
    return [plots.draw(plot) for plot in part.report.plots(part.view, by_fabric)]


def _transfer_plot(workload: str, rows: Mapping[str, RunRows]) -> str | None:
    """The completion times of one workload's transfers, beside the first fabric's ideal times."""
    sent = {
        label: [row for row in run.transfers if row.via == "fabric" and row.workload == workload]
        for label, run in rows.items()
    }
    ideal_s = [row.ideal_s for row in next(iter(sent.values()))]
    durations_s = {label: [row.completion_s or math.inf for row in transfers] for label, transfers in sent.items()}
    return plots.draw(CdfPlot(durations_s, "completion time", "transfers finished", ideal_s)) if ideal_s else None


def _slowdown_plot(part: WorkloadPart) -> str | None:
    """Only where sizes differ, and there are flows enough for two groups."""
    found = {label: statistics.flow_slowdown for label, statistics in part.view.statistics.items()}
    shown = {label: slowdown for label, slowdown in found.items() if slowdown and len(slowdown.by_size) > 1}
    return slowdown_by_size(shown) if shown and part.report.shows_slowdown else None


def _busiest_links(rows: RunRows) -> tuple[list[str], NDArray[np.float64], NDArray[np.float64]] | None:
    """The busiest links of each tier, and the mean of all links between switches."""
    if not (use := rows.link_use) or not use.loads:
        return None
    used = sorted((port for port in rows.ports if port.port in use.loads), key=lambda port: -port.load)
    shown = [
        port for tier, most in _LINKS_SHOWN.items() for port in [port for port in used if port.tier == tier][:most]
    ]
    strips = {f"{port.port} → {port.peer}": use.loads[port.port] for port in shown}
    if inner := [use.loads[port.port] for port in used if port.tier == "fabric"]:
        strips["mean between switches"] = np.sum(inner, axis=0) / sum(port.tier == "fabric" for port in rows.ports)
    return list(strips), use.times_s, np.array(list(strips.values()))


def _pause_spans(pauses: Sequence[PauseRow]) -> plots.PauseSpans:
    """The ports that were paused longest, in the order of their first pauses: the order in which pauses spread."""
    spans: plots.PauseSpans = defaultdict(list)
    for row in pauses:
        spans[f"{row.port} → {row.peer}"].append((row.start_s, row.duration_s, row.paused_s or row.duration_s))
    longest = sorted(spans, key=lambda name: -sum(paused_s for *_, paused_s in spans[name]))[: plots.TIMELINE_PORTS]
    return {name: spans[name] for name in spans if name in longest}


def _queue_history(rows: RunRows) -> plots.QueueHistory | None:
    """The deepest queues on average, grouped by tier. Senders' own queues get a few rows at most."""
    if not (queues := rows.queues) or len(queues.times_s) < 2:
        return None
    queued = sorted(
        (port for port in rows.ports if port.peak_queued_bytes and port.port in queues.queued_bytes),
        key=lambda port: -(port.mean_queued_bytes or 0),
    )
    nics = [port for port in queued if port.tier == "nic"][:2]
    switches = [port for port in queued if port.tier != "nic"][: plots.HEAT_MAP_PORTS - len(nics)]
    if not (shown := nics + sorted(switches, key=lambda port: port.tier)):
        return None
    return plots.QueueHistory(
        queues.times_s,
        [f"{port.port} → {port.peer}" for port in shown],
        np.column_stack([queues.queued_bytes[port.port] for port in shown]),
    )

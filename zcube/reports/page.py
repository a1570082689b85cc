"""Builds report.html: one file, with nothing to fetch."""

import csv
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import UndefinedError

from zcube.reports import comparison, plots, topology
from zcube.reports.rendering import render
from zcube.reports.topology import Table
from zcube.runner.folder import read_summary
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import write_text
from zcube.traffic.workloads.moe import report as steps
from zcube.traffic.workloads.moe.pareto import pareto_plot
from zcube.traffic.workloads.serving import report as serving

Tables = dict[str, dict[str, Table]]  # by file, then by case


def write_report(folder: Path) -> Path:
    summary = read_summary(folder)
    try:
        tables = {label: _read_tables(folder / label) for label in summary["fabrics"]}
        page = render(
            "report.html.j2",
            summary=summary,
            engine=comparison.engine_line(summary),
            unfinished=comparison.unfinished_warning(summary),
            cases=[_case(summary, case, tables) for case in summary["cases"]],
            study=steps.study_sections(summary["study"]) if summary.get("study") else [],
            pareto=summary.get("study") and pareto_plot(summary["study"]),
            legend=[(load, topology.load_colour(load)) for load in (0, 0.01, 0.25, 0.5, 0.75, 1)],
            width=topology.WIDTH,
        )
    except (KeyError, ValueError, TypeError, UndefinedError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{folder}: these results have been changed or damaged ({error!r:.80}); run again") from error
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _read_tables(folder: Path) -> Tables:
    tables: Tables = {
        name: defaultdict(list) for name in ("transfers", "ports", "nodes", "queues", "pauses", "requests")
    }
    for name, by_case in tables.items():
        path = folder / f"{name}.csv"
        if name in ("queues", "pauses", "requests") and not path.exists():
            continue
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                for row in csv.DictReader(file):
                    by_case[row.pop("case")].append(row)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; the report needs the whole results folder") from error
    return tables


def _case(summary: dict[str, Any], case: str, tables: dict[str, Tables]) -> dict[str, Any]:
    fabrics = comparison.case_fabrics(summary, case)
    sent = {label: [row for row in tables[label]["transfers"][case] if row["via"] == "fabric"] for label in fabrics}
    durations_s = {label: [float(row["completion_s"] or math.inf) for row in rows] for label, rows in sent.items()}
    ideal_s = [float(row["ideal_s"]) for row in next(iter(sent.values()))]
    histories = {label: history for label in fabrics if (history := _queue_history(tables[label], case))}
    pauses = {label: spans for label in fabrics if (spans := _pause_spans(tables[label]["pauses"][case]))}
    events_s = {label: [event["at_s"] for event in figures.get("events", [])] for label, figures in fabrics.items()}
    return {
        "title": comparison.case_title(summary, case),
        "finding": summary["cases"][case]["finding"],
        "grids": comparison.grids(summary, case),
        "serving": _serving_plots(serving.served(fabrics), tables, case),
        "warnings": comparison.warnings(summary, case),
        "notes": comparison.notes(summary, case),
        "fabrics": fabrics,
        "cdf": plots.cdf(durations_s, ideal_s, "completion time", "transfers finished") if ideal_s else None,
        "heat_map": plots.queue_heat_map(histories, events_s) if histories else None,
        "pause_timeline": plots.pause_timeline(pauses) if pauses else None,
        "drawings": {
            label: topology.draw(tables[label]["ports"][case], tables[label]["nodes"][case]) for label in fabrics
        },
    }


def _serving_plots(fabrics: dict[str, dict[str, Any]], tables: dict[str, Tables], case: str) -> list[str]:
    ttft_s = {
        label: [float(row["ttft_s"] or math.inf) for row in tables[label]["requests"][case] if row["warm_up"] == "0"]
        for label in fabrics
    }
    if not any(math.isfinite(time_s) for own in ttft_s.values() for time_s in own):
        return []
    drawn = [plots.cdf(ttft_s, [], "time to first token", "requests")]
    for key, names, meaning, formatter in (
        ("ttft_parts_s", serving.PARTS, "mean time to first token", plots.seconds()),
        ("prefill_time", serving.PREFILL_STATES, "prefill's time", plots.percentages()),
    ):
        if bars := {label: [own[key][name] for name in names] for label, own in fabrics.items() if own[key]}:
            drawn.append(plots.stacked_bars(bars, list(names.values()), meaning, formatter))
    return drawn


def _pause_spans(pauses: Table) -> plots.PauseSpans:
    """The ports that were paused longest, in the order of their first pauses: the order in which pauses spread."""
    spans: plots.PauseSpans = defaultdict(list)
    for row in pauses:
        spans[f"{row['port']} → {row['peer']}"].append((float(row["start_s"]), float(row["duration_s"])))
    longest = sorted(spans, key=lambda name: -sum(duration_s for _, duration_s in spans[name]))[: plots.TIMELINE_PORTS]
    return {name: own for name, own in spans.items() if name in longest}


def _queue_history(tables: Tables, case: str) -> plots.QueueHistory | None:
    """The deepest queues on average, grouped by tier. Senders' own queues get a few rows at most."""
    samples = tables["queues"][case]
    queued = sorted(
        (port for port in tables["ports"][case] if int(port["peak_queued_bytes"] or 0)),
        key=lambda port: -int(port["mean_queued_bytes"]),
    )
    if len(samples) < 2 or not queued:
        return None
    nics = [port for port in queued if port["tier"] == "nic"][:2]
    switches = [port for port in queued if port["tier"] != "nic"][: plots.HEAT_MAP_PORTS - len(nics)]
    shown = nics + sorted(switches, key=lambda port: port["tier"])
    return plots.QueueHistory(
        np.array([float(sample["time_s"]) for sample in samples]),
        [f"{port['port']} → {port['peer']}" for port in shown],
        np.array([[float(sample[port["port"]]) for port in shown] for sample in samples]),
    )

"""Compares the fabrics of one case, and says in words which finished sooner."""

from collections.abc import Sequence
from typing import Any

from scenarios.measurement import Measurement
from scenarios.report.comparison import deadlocked
from scenarios.statistics import mean_interval
from scenarios.words import listed, percent
from testbed.units import format_time

# Smaller differences are within what emulation resolves, so they are called a tie however steady they are.
RESOLUTION = 0.03


def compare(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each fabric against the fastest. They carried the same transfers, so differences are taken pair by pair."""
    whole = [m for m in measurements if figures[m.label]["completion_s"]["mean"] is not None]
    if len(whole) < 2:
        finding = _no_comparison(measurements, figures) + _harm(figures)
        return {"fastest": None, "winners": [], "differences": {}, "finding": finding}
    means_s = {m.label: figures[m.label]["completion_s"]["mean"] + figures[m.label]["mean_wait_s"] for m in whole}
    fastest = min(whole, key=lambda m: means_s[m.label])
    mean_s = means_s[fastest.label]
    waited = any(figures[m.label]["waited"] for m in whole)
    differences = {m.label: _difference(m, fastest, mean_s) for m in whole if m is not fastest}
    beaten = {label: gap for label, gap in differences.items() if gap["clear"]}
    winners = [m.label for m in whole if m.label not in beaten]

    if len(winners) == 1:
        finding = f"{fastest.label} finished soonest, in {format_time(mean_s)} on average."
    elif beaten:
        finding = f"{listed(winners)} finished soonest, with no clear difference between them."
    else:
        finding = f"No clear difference between {listed(winners)}."
    if beaten:
        gaps = [f"{label} took {percent(gap['relative'])} longer" for label, gap in beaten.items()]
        same = "requests" if waited or any(m.job.scheduler != "random" for m in whole) else "transfers"
        finding += f" On the same {same}, {listed(gaps)}."
        if any(gap["ci95"] is None for gap in beaten.values()):
            finding += " There are too few transfers for a confidence interval; try other seeds."
    if waited:
        finding += " This comparison counts the wait for a decode GPU with room, which completion times leave out."
    finding += _harm(figures)
    if degraded := [m.label for m in whole if m.verdict and m.verdict.faults]:
        finding = f"Not to be trusted: the emulation of {listed(degraded)} was degraded. As measured: {finding}"
    return {"fastest": fastest.label, "winners": winners, "differences": differences, "finding": finding}


def _difference(measurement: Measurement, fastest: Measurement, fastest_mean_s: float) -> dict[str, Any]:
    ours, theirs = (
        {o.transfer.id: o.waited_s + (o.completion_s or 0.0) for o in m.over_fabric} for m in (measurement, fastest)
    )
    gaps = [(time_s - theirs[transfer]) / fastest_mean_s for transfer, time_s in ours.items()]
    relative, interval = sum(gaps) / len(gaps), mean_interval(gaps)
    return {
        "relative": relative,
        "ci95": interval,
        "clear": relative > RESOLUTION and (not interval or interval[0] > 0),
    }


def _no_comparison(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> str:
    for label, own in figures.items():
        if (mean_s := own["completion_s"]["mean"]) is not None:
            if len(measurements) == 1:
                return f"A transfer on {label} took {format_time(mean_s)} on average; no other fabric ran."
            return f"Only {label} finished every transfer, in {format_time(mean_s)} on average."
    return "No comparison: no fabric has a time for every transfer."


def _harm(figures: dict[str, dict[str, Any]]) -> str:
    """What a mean hides."""
    lost, victims, stuck = [], [], []
    for label, own in figures.items():
        if own["cut_off"]:
            lost.append(f"{own['cut_off']:,} of {own['transfers']:,} on {label}")
        if own["pfc"] and own["pfc"]["victim_count"]:
            victims.append(f"{own['pfc']['victim_count']:,} on {label}")
        if deadlocked(own):
            stuck.append(label)
    sentences = (
        (" Transfers lost because a failure cut their GPUs off: {}.", lost),
        (" Transfers slowed by PFC for a link that they never crossed: {}.", victims),
        (" PFC deadlocked {}.", stuck),
    )
    return "".join(sentence.format(listed(items)) for sentence, items in sentences if items)

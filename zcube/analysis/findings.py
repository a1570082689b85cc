"""Compares the fabrics of one case, and says in words which finished sooner."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from zcube.analysis.measurement import Measurement
from zcube.reports.cells import deadlocked
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import listed, percent
from zcube.testbed.statistics.summaries import mean_interval, p99_caveat

# Smaller differences are within what emulation resolves, so they are called a tie however steady they are.
RESOLUTION = 0.03


def rank(times_s: dict[str, dict[int, float]]) -> dict[str, Any]:
    """Each fabric against the fastest. All have a time for the same things, so differences are taken pair by pair."""
    if len(times_s) < 2:
        return {"fastest": None, "winners": [], "differences": {}}
    fastest = min(times_s, key=lambda label: fmean(times_s[label].values()))
    differences = {label: _difference(own, times_s[fastest]) for label, own in times_s.items() if label != fastest}
    winners = [label for label in times_s if label == fastest or not differences[label]["clear"]]
    return {"fastest": fastest, "winners": winners, "differences": differences}


def compare(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    whole = [m for m in measurements if figures[m.label]["completion_s"]["mean"] is not None]
    times_s = {m.label: {o.transfer.id: o.waited_s + (o.completion_s or 0) for o in m.over_fabric} for m in whole}
    # What stays inside a server on one fabric may cross another, whose servers hold one GPU.
    shared = [key for key in next(iter(times_s.values()), ()) if all(key in own for own in times_s.values())]
    ranking = rank({label: {key: own[key] for key in shared} for label, own in times_s.items() if shared})
    finding = _soonest(ranking, whole, figures) if ranking["fastest"] else _no_comparison(measurements, figures)
    return ranking | {
        "finding": caveats(finding, measurements, figures),
        "p99_caveat": p99_caveat(len(measurements[0].over_fabric)),
    }


def caveats(finding: str, measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> str:
    finding += _harm(figures)
    if degraded := [m.label for m in measurements if m.verdict and m.verdict.faults]:
        return f"Not to be trusted: the emulation of {listed(degraded)} was degraded. As measured: {finding}"
    return finding


def _soonest(ranking: dict[str, Any], whole: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> str:
    fastest, winners = ranking["fastest"], ranking["winners"]
    mean_s = figures[fastest]["completion_s"]["mean"] + figures[fastest]["mean_wait_s"]
    waited = any(figures[m.label]["waited"] for m in whole)
    beaten = {label: gap for label, gap in ranking["differences"].items() if gap["clear"]}
    if len(winners) == 1:
        finding = f"{fastest} finished soonest, in {format_time(mean_s)} on average."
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
    return finding


def _difference(ours_s: dict[int, float], fastest_s: dict[int, float]) -> dict[str, Any]:
    mean_s = fmean(fastest_s.values())
    gaps = [(time_s - fastest_s[key]) / mean_s for key, time_s in ours_s.items()]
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

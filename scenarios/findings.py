"""Compares the fabrics of one case, and says in words which finished sooner and why."""

from collections.abc import Sequence
from typing import Any

from scenarios.measurement import Measurement
from scenarios.statistics import mean_interval
from testbed.units import format_rate, format_time

# Smaller differences are within what emulation resolves, so they are called a tie however steady they are.
RESOLUTION = 0.03

_TIERS = {"nic": "in the senders' NICs", "fabric": "between switches", "last-hop": "on the last hop"}


def compare(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each fabric against the fastest. They carried the same transfers, so differences are taken pair by pair."""
    whole = [m for m in measurements if figures[m.label]["completion_s"]["mean"] is not None]
    if len(whole) < 2:
        return {"fastest": None, "winners": [], "differences": {}, "finding": _no_comparison(measurements, figures)}
    fastest = min(whole, key=lambda m: figures[m.label]["completion_s"]["mean"])
    mean_s = figures[fastest.label]["completion_s"]["mean"]
    differences = {m.label: _difference(m, fastest, mean_s) for m in whole if m is not fastest}
    beaten = {label: gap for label, gap in differences.items() if gap["clear"]}
    winners = [m.label for m in whole if m.label not in beaten]

    if len(winners) == 1:
        finding = f"{fastest.label} finished soonest, in {format_time(mean_s)} on average."
    elif beaten:
        finding = f"{_listed(winners)} finished soonest, with no clear difference between them."
    else:
        finding = f"No clear difference between {_listed(winners)}."
    if beaten:
        gaps = [f"{label} took {_percent(gap['relative'])} longer" for label, gap in beaten.items()]
        finding += f" On the same transfers, {_listed(gaps)}."
        if any(gap["ci95"] is None for gap in beaten.values()):
            finding += " There are too few transfers for a confidence interval; try other seeds."
    if degraded := [m.label for m in whole if m.verdict and m.verdict.faults]:
        finding = f"Not to be trusted: the emulator fell behind on {_listed(degraded)}. As measured, {finding}"
    return {"fastest": fastest.label, "winners": winners, "differences": differences, "finding": finding}


def explain(measurement: Measurement, figures: dict[str, Any]) -> str:
    """Where one fabric's time went."""
    if figures["slowdown"] is None:
        unfinished = figures["transfers"] - figures["completed"]
        if unfinished:
            return f"{unfinished} of {figures['transfers']} transfers did not finish ({figures['failure']})."
        return "Every transfer stayed inside its server, on NVLink."
    sentences = []
    excess = figures["slowdown"] - 1
    if figures["fidelity"]["verdict"] == "degraded":
        return f"{figures['slowdown']:.2f} times the ideal time, but some of that may be the emulator's own delay."
    if excess <= RESOLUTION:
        sentences.append("As fast as a non-blocking fabric: only the GPUs' own NICs held transfers up.")
    else:
        sentences.append(f"{_percent(excess)} slower than a non-blocking fabric, which is avoidable delay.")
        sentences += _causes(measurement, figures)
    if shares := figures["queue_share"]:
        places = [f"{share:.0%} {_TIERS[tier]}" for tier, share in shares.items() if share >= 0.005]
        sentences.append(f"Queued bytes: {_listed(places)}.")
    return " ".join(sentences)


def _causes(measurement: Measurement, figures: dict[str, Any]) -> list[str]:
    causes = []
    if share := figures["single_port_share"]:
        causes.append(f"{share:.0%} of transfers came in by only one of the receiving NIC's ports, at half its rate.")
    if link := next((link for link in figures["hot_links"] if link["tier"] == "fabric"), None):
        causes.append(
            f"Between switches, {measurement.job.router.collisions}: {link['transfers_at_peak']} "
            f"transfers offered {format_rate(link['peak_offered_bps'])} to the hottest, the "
            f"{format_rate(link['rate_bps'])} link {link['from']} → {link['to']}."
        )
    return causes


def _difference(measurement: Measurement, fastest: Measurement, fastest_mean_s: float) -> dict[str, Any]:
    theirs = {outcome.transfer.id: outcome.completion_s or 0.0 for outcome in fastest.over_fabric}
    gaps = [((o.completion_s or 0.0) - theirs[o.transfer.id]) / fastest_mean_s for o in measurement.over_fabric]
    relative, interval = sum(gaps) / len(gaps), mean_interval(gaps)
    return {
        "relative": relative,
        "ci95": interval,
        "clear": relative > RESOLUTION and (not interval or interval[0] > 0),
    }


def _no_comparison(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> str:
    mean_s = figures[measurements[0].label]["completion_s"]["mean"]
    if len(measurements) == 1 and mean_s is not None:
        return f"A transfer on {measurements[0].label} took {format_time(mean_s)} on average; no other fabric ran."
    return "No comparison: fewer than two fabrics have a time for every transfer."


def _percent(share: float) -> str:
    return f"{share:,.1%}" if share < 0.1 else f"{share:,.0%}"


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"

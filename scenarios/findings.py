"""Compares the fabrics of one case, and says in words which finished sooner and why."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from scenarios.engines.fluid import port_bound_times
from scenarios.measurement import Measurement
from scenarios.statistics import mean_interval
from testbed.fabric import Fabric
from testbed.units import format_time

# Smaller differences are within what emulation resolves, so they are called a tie however steady they are.
RESOLUTION = 0.03

_WORTH_NAMING = 0.1  # of the avoidable delay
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
        finding = f"Not to be trusted: the emulation of {_listed(degraded)} was degraded. As measured: {finding}"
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
    """The delay that would remain if links between switches had no limit arises at the NICs' ports."""
    ideal_s = figures["ideal_s"]["mean"]
    at_ports = 0.0
    if len(measurement.fabric.ports_of[0]) > 1:
        bound_s = fmean(port_bound_times(measurement.job, measurement.over_fabric))
        at_ports = min(1.0, (bound_s - ideal_s) / (figures["completion_s"]["mean"] - ideal_s))
    causes = []
    if at_ports >= _WORTH_NAMING:
        part = "It comes" if at_ports > 1 - _WORTH_NAMING else f"About {round(at_ports, 1):.0%} of it comes"
        single = figures["single_port_share"]
        detail = f": {single:.0%} of transfers came in by one port alone" if single else ""
        causes.append(f"{part} from traffic falling unevenly on a NIC's two ports{detail}.")
    link = next((link for link in figures["hot_links"] if link["tier"] == "fabric"), None)
    if link and at_ports <= 1 - _WORTH_NAMING:
        ratio = _oversubscription(measurement.fabric)
        why = f"the leaves are oversubscribed {ratio:.3g}:1" if ratio > 1.001 else measurement.job.router.collisions
        others = " and the background" if measurement.job.workload.background else ""
        count = link["transfers_at_peak"]
        causes.append(
            f"Between switches, {why}. At its peak the hottest link, {link['from']} → {link['to']}, was offered "
            f"{link['peak_offered_bps'] / link['rate_bps']:.3g} times its rate "
            f"by {count} transfer{'s' * (count != 1)}{others}."
        )
    return causes


def _oversubscription(fabric: Fabric) -> float:
    """What a leaf has towards GPUs over what it has towards other switches, at worst."""

    def rate_bps(leaf: int, tier: str) -> float:
        return sum(fabric.ports[port].rate_bps for port in fabric.ports_of[leaf] if fabric.tier(port) == tier)

    return max(rate_bps(leaf, "last-hop") / rate_bps(leaf, "fabric") for leaf in fabric.leaves)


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

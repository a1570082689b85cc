"""Says in words where one fabric's time went."""

import math
from statistics import fmean
from typing import Any

from zcube.analysis.findings import RESOLUTION
from zcube.analysis.incidents import event_sentences, pfc_sentences
from zcube.analysis.measurement import Measurement
from zcube.analysis.replays import port_bound_times
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed, percent
from zcube.testbed.model.fabric import Fabric
from zcube.traffic.workloads.collective.program import StepLog

_WORTH_NAMING = 0.1  # of the avoidable delay
_TIERS = {"nic": "in the senders' NICs", "fabric": "between switches", "last-hop": "on the last hop"}


def explain(measurement: Measurement, figures: dict[str, Any]) -> str:
    stepped = isinstance(measurement.run.log, StepLog) and figures["slowdown"]
    sentences = _busiest_link(measurement) if stepped else _delay(measurement, figures)
    sentences += event_sentences(measurement, figures) + pfc_sentences(figures)
    if figures["relayed"]:
        sentences.append(
            f"{counted(figures['relayed'], 'transfer')} crossed NVLink first, to leave by another rail's NIC."
        )
    if figures["waited"]:
        sentences.append(
            f"Before they started, {counted(figures['waited'], 'transfer')} waited for a decode GPU with room; "
            f"that adds {format_time(figures['mean_wait_s'])} to the mean."
        )
    if figures["ecn_marks"] is not None:
        sentences.append(f"Switches marked {counted(figures['ecn_marks'], 'frame')} with ECN.")
    return " ".join(sentences)


def _delay(measurement: Measurement, figures: dict[str, Any]) -> list[str]:
    if figures["slowdown"] is None:
        if unfinished := figures["transfers"] - figures["completed"]:
            why = figures["failure"] or "no path was left between their GPUs"
            return [f"{unfinished:,} of {figures['transfers']:,} transfers did not finish ({why})."]
        return ["Every transfer stayed inside its server, on NVLink."]
    if figures["fidelity"]["verdict"] == "degraded":
        return [f"{figures['slowdown']:.2f} times the ideal time, but some of that may be the emulator's own delay."]
    excess = figures["slowdown"] - 1
    if excess <= RESOLUTION and measurement.victims:
        sentences = ["As fast as a non-blocking fabric on average, but not for PFC's victims."]
    elif excess <= RESOLUTION:
        sentences = ["As fast as a non-blocking fabric: only the GPUs' own NICs held transfers up."]
    elif any(change.down or change.slowed_bps for change in measurement.changes):
        sentences = [f"{percent(excess)} slower than a non-blocking fabric that never fails."]
    else:
        sentences = [f"{percent(excess)} slower than a non-blocking fabric, which is avoidable delay."]
        mean_s = figures["completion_s"]["mean"]
        if measurement.backpressure and measurement.backpressure.pauses:
            fair_s = min(mean_s, fmean(measurement.fair_s))
            by_pauses = min(1.0, (mean_s - fair_s) / (mean_s - figures["ideal_s"]["mean"]))
            sentences += [f"{_part(by_pauses)} from PFC's pauses."] if by_pauses >= _WORTH_NAMING else []
            sentences += _causes(measurement, figures, 1 - by_pauses) if by_pauses <= 1 - _WORTH_NAMING else []
        else:
            sentences += _causes(measurement, figures, 1.0)
    if shares := figures["queue_share"]:
        places = [f"{share:.0%} {_TIERS[tier]}" for tier, share in shares.items() if share >= 0.005]
        sentences.append(f"Queued bytes: {listed(places)}.")
    return sentences


def _busiest_link(measurement: Measurement) -> list[str]:
    """A collective ends with its slowest transfer, so the mean transfer says little about it."""
    fabric, loads = measurement.fabric, measurement.port_load
    inner = [port for port in range(len(loads)) if fabric.tier(port) == "fabric"]
    if fabric.switchless:
        cables = measurement.port_bytes[inner].sum() / measurement.node_bytes[0][: fabric.gpus].sum()
        return [
            f"GPUs forward for each other: the mean path's length was {cables:.3g}, and the links were "
            f"{loads[inner].mean():.0%} busy."
        ]
    hottest = max(inner, key=lambda port: loads[port], default=None)
    at_nics = max(load for port, load in enumerate(loads) if fabric.tier(port) != "fabric")
    if hottest is None or loads[hottest] <= (1 + RESOLUTION) * at_nics:
        return ["No link between switches had more to carry, for its rate, than the busiest NIC port."]
    return [
        f"{fabric.link_name(hottest)} had {percent(loads[hottest] / at_nics - 1)} more to carry, for its rate, than "
        f"any NIC port: {_why(measurement)}."
    ]


def _why(measurement: Measurement) -> str:
    ratio = _oversubscription(measurement.fabric)
    return f"the leaves are oversubscribed {ratio:.3g}:1" if ratio > 1.001 else measurement.job.router.collisions


def _part(share: float) -> str:
    return "It comes" if share > 1 - _WORTH_NAMING else f"About {round(share, 1):.0%} of it comes"


def _causes(measurement: Measurement, figures: dict[str, Any], share: float) -> list[str]:
    """For that share of the delay. What would remain if links between switches had no limit arises at NICs' ports."""
    ideal_s = figures["ideal_s"]["mean"]
    at_ports = 0.0
    if len(measurement.fabric.ports_of[0]) > 1:
        bound_s = fmean(port_bound_times(measurement.job, measurement.over_fabric))
        at_ports = min(share, (bound_s - ideal_s) / (figures["completion_s"]["mean"] - ideal_s))
    causes = []
    if at_ports >= _WORTH_NAMING:
        single = figures["single_port_share"]
        detail = f": {single:.0%} of transfers came in by one port alone" if single else ""
        causes.append(f"{_part(at_ports)} from traffic falling unevenly on a NIC's two ports{detail}.")
    link = next((link for link in figures["hot_links"] if link["tier"] == "fabric"), None)
    if link and at_ports <= share - _WORTH_NAMING:
        others = " and the background" if measurement.job.workload.background else ""
        causes.append(
            f"Between switches, {_why(measurement)}. At its peak the hottest link, "
            f"{link['from']} → {link['to']}, was offered {link['peak_offered_bps'] / link['rate_bps']:.3g} times "
            f"its rate by {counted(link['transfers_at_peak'], 'transfer')}{others}."
        )
    return causes


def _oversubscription(fabric: Fabric) -> float:
    """What a leaf has towards GPUs over what it has towards other switches, at worst."""

    def rate_bps(leaf: int, tier: str) -> float:
        return sum(fabric.ports[port].rate_bps for port in fabric.ports_of[leaf] if fabric.tier(port) == tier)

    return max(rate_bps(leaf, "last-hop") / (rate_bps(leaf, "fabric") or math.inf) for leaf in fabric.leaves)

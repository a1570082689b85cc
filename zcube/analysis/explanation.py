"""Says in words where one fabric's time went."""

from statistics import fmean

from zcube.analysis.incidents import event_sentences, pfc_sentences
from zcube.analysis.measurement import Measurement
from zcube.analysis.replays import port_bound_times
from zcube.analysis.roce import overhead_s, roce_sentences
from zcube.results.summary import RunResult
from zcube.testbed.io.units import format_size, format_time
from zcube.testbed.io.wording import counted, listed, percent
from zcube.testbed.model.oversubscription import oversubscription
from zcube.testbed.statistics.ranking import RESOLUTION

_WORTH_NAMING = 0.1  # of the avoidable delay
_TIERS = {"nic": "in the senders' NICs", "fabric": "between switches", "last-hop": "on the last hop"}


def explain(measurement: Measurement, result: RunResult) -> str:
    """First what the workloads have to say, then what happened to the transfers."""
    several = len(measurement.job.workloads) > 1
    by_workload = {name: analysis.explain(measurement.metrics[name]) for name, analysis in measurement.analyses.items()}
    opening = [f"{name}: {text}" if several else text for name, text in by_workload.items() if text]
    if opening and measurement.run.outcomes:
        opening.append("All transfers:" if several else "Its transfers:")
    return " ".join(opening + _transfer_sentences(measurement, result))


def _transfer_sentences(measurement: Measurement, result: RunResult) -> list[str]:
    analyses = [measurement.analyses.get(named.name) for named in measurement.job.workloads]
    by_slowest = result.slowdown and all(analysis and analysis.waits_for_slowest for analysis in analyses)
    sentences = _busiest_link(measurement) if by_slowest else _delay(measurement, result)
    sentences += event_sentences(measurement, result.events) + pfc_sentences(result.pfc)
    if result.relayed:
        sentences.append(f"{counted(result.relayed, 'transfer')} crossed NVLink first, to leave by another rail's NIC.")
    if result.waited:
        sentences.append(
            f"Before they started, {counted(result.waited, 'transfer')} waited for a decode GPU with room; "
            f"that adds {format_time(result.mean_wait_s)} to the mean."
        )
    if result.verified_bytes is not None:
        sentences.append(f"Receivers checked {format_size(result.verified_bytes)}, as emulated, byte for byte.")
    if result.ecn_marks is not None:
        sentences.append(f"Switches marked {counted(result.ecn_marks, 'frame')} with ECN.")
    return sentences + roce_sentences(measurement, result.roce, result.cnps)


def _delay(measurement: Measurement, result: RunResult) -> list[str]:
    """How far the mean transfer was from the ideal, and why."""
    if result.slowdown is None:
        if unfinished := result.transfers - result.completed:
            why = result.failure or "no path was left between their GPUs"
            return [f"{unfinished:,} of {result.transfers:,} transfers did not finish ({why})."]
        return ["Every transfer stayed inside its server, on NVLink."] if result.nvlink_transfers else []
    if result.fidelity.verdict == "degraded":
        return [f"{result.slowdown:.2f} times the ideal time, but some of that may be the emulator's own delay."]
    ideal_s = result.ideal_s.mean or 0.0
    added_s = overhead_s(measurement, ideal_s)
    excess = result.slowdown / (1 + added_s / ideal_s) - 1
    if excess <= RESOLUTION and measurement.victims:
        sentences = ["As fast as a non-blocking fabric on average, but not for PFC's victims."]
    elif excess <= RESOLUTION:
        sentences = ["As fast as a non-blocking fabric: only the GPUs' own NICs held transfers up."]
    elif any(change.down or change.slowed_bps for change, _ in measurement.run.changes):
        sentences = [f"{percent(excess)} slower than a non-blocking fabric that never fails."]
    else:
        sentences = [f"{percent(excess)} slower than a non-blocking fabric, which is avoidable delay."]
        sentences += _causes(measurement, result, added_s)
    if added_s > RESOLUTION * ideal_s:
        sentences.append(
            f"That allows for headers and latency, which add {percent(added_s / ideal_s)} to the ideal time."
        )
    if shares := result.queue_share:
        places = [f"{share:.0%} {_TIERS[tier]}" for tier, share in shares.items() if share >= 0.005]
        sentences.append(f"Queued bytes: {listed(places)}.")
    return sentences


def _causes(measurement: Measurement, result: RunResult, added_s: float) -> list[str]:
    """Split the avoidable delay between what holds senders back, the NICs' ports and the links between switches.

    What fair sharing of the same links would save is put down to the first. What would remain if the links
    between switches had no limit is put down to the NICs' ports. `added_s` is for headers and latency.
    """
    mean_s, ideal_s = (result.completion_s.mean or 0.0) - added_s, result.ideal_s.mean or 0.0
    happened = {
        "DCQCN's rate cuts": result.cnps,
        "PFC's pauses": measurement.run.pauses,
        "sending lost packets again": result.roce and result.retransmissions,
    }
    brakes = [name for name, count in happened.items() if count]
    causes, by_brakes, at_ports = [], 0.0, 0.0
    if brakes:
        by_brakes = min(1.0, max(0.0, mean_s - fmean(measurement.fair_s)) / (mean_s - ideal_s))
    if by_brakes >= _WORTH_NAMING:
        causes.append(f"{_share_comes(by_brakes)} from {listed(brakes)}.")
    if len(measurement.fabric.ports_of[0]) > 1:
        bound_s = fmean(port_bound_times(measurement.job, measurement.over_fabric))
        at_ports = min(1 - by_brakes, (bound_s - ideal_s) / (mean_s - ideal_s))
    if at_ports >= _WORTH_NAMING:
        single = result.single_port_share
        detail = f": {single:.0%} of transfers came in by one port alone" if single else ""
        causes.append(f"{_share_comes(at_ports)} from traffic falling unevenly on a NIC's two ports{detail}.")
    link = next((link for link in result.hot_links if link.tier == "fabric"), None)
    if link and max(0.0, at_ports) <= 1 - by_brakes - _WORTH_NAMING:
        others = " and the background" if measurement.job.streams else ""
        causes.append(
            f"Between switches, {_why_links_overload(measurement)}. At its peak the hottest link, "
            f"{link.from_node} → {link.to}, was offered {link.peak_offered_bps / link.rate_bps:.3g} times "
            f"its rate by {counted(link.transfers_at_peak, 'transfer')}{others}."
        )
    return causes


def _busiest_link(measurement: Measurement) -> list[str]:
    """For work that ends with its slowest transfer, about which the mean transfer says little."""
    fabric, loads = measurement.fabric, measurement.port_load
    inner = [port for port in range(len(loads)) if fabric.tier(port) == "fabric"]
    if fabric.switchless:
        cables = measurement.port_bytes[inner].sum() / measurement.node_bytes[0][: fabric.gpus].sum()
        paths = f"GPUs forward for each other: the mean path's length was {cables:.3g}"
        if round(cables, 2) <= 1:
            paths = "Every path was a single cable"
        return [f"{paths}, and the links were {loads[inner].mean():.0%} busy."]
    hottest = max(inner, key=lambda port: loads[port], default=None)
    at_nics = max(load for port, load in enumerate(loads) if fabric.tier(port) != "fabric")
    if hottest is None or loads[hottest] <= (1 + RESOLUTION) * at_nics:
        return ["No link between switches had more to carry, for its rate, than the busiest NIC port."]
    return [
        f"{fabric.link_name(hottest)} had {percent(loads[hottest] / at_nics - 1)} more to carry, for its rate, than "
        f"any NIC port: {_why_links_overload(measurement)}."
    ]


def _why_links_overload(measurement: Measurement) -> str:
    ratio = oversubscription(measurement.fabric) or 0
    return f"the leaves are oversubscribed {ratio:.3g}:1" if ratio > 1.001 else measurement.job.router.collisions


def _share_comes(share: float) -> str:
    return "It comes" if share > 1 - _WORTH_NAMING else f"About {round(share, 1):.0%} of it comes"

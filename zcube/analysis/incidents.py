"""What summary.json says of a run's failures and pauses, in figures and in words."""

from collections import Counter
from statistics import fmean
from typing import Any

from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.paths.detours import Detours
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed, some

MOST_NAMED = 20
_ROOTS = 5


def event_figures(measurement: Measurement) -> list[dict[str, Any]]:
    fabric, run = measurement.fabric, measurement.run
    recoveries_s = run.emulation.recoveries_s if run.emulation else []
    stretch = run.emulation.scale.stretch if run.emulation else 1.0
    return [
        {
            "at_s": change.time_s,
            "what": change.description,
            "recovery_s": recoveries_s[index] if index < len(recoveries_s) else None,
            "recovery_wall_s": recoveries_s[index] * stretch if index < len(recoveries_s) else None,
            "transfers_hit": len(hit),
            "transfers": hit[:MOST_NAMED],
            "cut_off_gpus": [fabric.names[gpu] for gpu in Detours(fabric, change.down).cut_off()]
            if change.down
            else [],
        }
        for index, (change, hit) in enumerate(zip(measurement.changes, run.hit, strict=True))
    ]


def pfc_figures(measurement: Measurement) -> dict[str, Any] | None:
    emulation, traced, fabric = measurement.run.emulation, measurement.backpressure, measurement.fabric
    if not emulation or not emulation.pause_log or not traced:
        return None
    victims = measurement.victims
    roots = Counter(root for root in traced.roots.values() if root is not None)
    return {
        "pauses": len(traced.pauses),
        "paused_ports": len(traced.counts),
        "paused_nic_ports": sum(fabric.tier(port) == "nic" for port in traced.counts),
        "peak_held_bytes": max(emulation.pause_log.peak_held_bytes),
        "roots": [
            {"port": fabric.port_name(port), "link": fabric.link_name(port), "pauses": count}
            for port, count in roots.most_common(_ROOTS)
        ],
        "victim_count": len(victims),
        "victims": [
            {
                "id": victim.outcome.transfer.id,
                "src": fabric.names[victim.outcome.transfer.src],
                "dst": fabric.names[victim.outcome.transfer.dst],
                "completion_s": victim.outcome.completion_s,
                "fair_s": victim.fair_s,
                "paused_at": fabric.link_name(victim.paused_at),
                "root": fabric.link_name(victim.root),
            }
            for victim in victims[:MOST_NAMED]
        ],
        "deadlock": [fabric.port_name(port) for port in emulation.pause_log.deadlock],
    }


def event_sentences(measurement: Measurement, figures: dict[str, Any]) -> list[str]:
    sentences = []
    for event in figures["events"][:3]:
        parts = [f"{counted(event['transfers_hit'], 'transfer')} hit"] if event["transfers_hit"] else []
        if event["cut_off_gpus"]:
            parts.append(f"{some(event['cut_off_gpus'])} cut off")
        if event["recovery_s"] is not None:
            wall = format_time(event["recovery_wall_s"])
            parts.append(f"settled in {format_time(event['recovery_s'])} ({wall} on this machine's clock)")
        sentences.append(f"At {format_time(event['at_s'])}, {event['what']}: {'; '.join(parts) or 'no transfer hit'}.")
    if more := len(figures["events"][3:]):
        sentences.append(f"The report lists {counted(more, 'more event')}.")
    if unplayed := measurement.job.changes[len(measurement.changes) :]:
        sentences.append(f"The run had ended before the event at {format_time(unplayed[0].time_s)}.")
    held_s = [max((leg.held_s for leg in outcome.legs), default=0.0) for outcome in measurement.over_fabric]
    if any(held_s):
        sentences.append(
            f"Up to {format_time(fmean(held_s))} of the mean was spent waiting for this machine to settle."
        )
    return sentences


def pfc_sentences(figures: dict[str, Any]) -> list[str]:
    pfc = figures["pfc"]
    if not pfc:
        return []
    if not pfc["pauses"]:
        return ["PFC never had to pause a port."]
    roots = listed([root["link"] for root in pfc["roots"][:2]]) if pfc["roots"] else ""
    sentences = [
        f"PFC paused {counted(pfc['paused_ports'], 'port')} ({pfc['paused_nic_ports']} of them on NICs) "
        f"{counted(pfc['pauses'], 'time')}{roots and f', most often for {roots}'}."
    ]
    if pfc["victims"]:
        worst = pfc["victims"][0]
        sentences.append(
            f"{counted(pfc['victim_count'], 'victim')}; the worst, {worst['src']} → {worst['dst']}, took "
            f"{worst['completion_s'] / worst['fair_s']:.1f} times as long as fair sharing would, paused on "
            f"{worst['paused_at']} for {worst['root']}, which it never crossed."
        )
    return sentences

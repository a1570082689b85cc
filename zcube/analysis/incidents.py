"""What a run's failures and PFC pauses did, in numbers and in words."""

from collections import Counter
from statistics import fmean

from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.paths.detours import Detours
from zcube.results.incidents import MAX_NAMED, EventResult, PauseRoot, PfcResult, PfcVictim
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed, some

_ROOTS = 5
_EVENTS_IN_WORDS = 3


def event_results(measurement: Measurement) -> list[EventResult]:
    fabric, emulation = measurement.fabric, measurement.run.emulation
    recoveries_s = dict(enumerate(emulation.recoveries_s)) if emulation else {}
    stretch = emulation.scale.stretch if emulation else 1.0
    return [
        EventResult(
            at_s=change.time_s,
            what=change.description,
            recovery_s=recoveries_s.get(index),
            recovery_wall_s=recoveries_s[index] * stretch if index in recoveries_s else None,
            transfers_hit=len(hit),
            transfers=hit[:MAX_NAMED],
            cut_off_gpus=[fabric.names[gpu] for gpu in Detours(fabric, change.down).cut_off()] if change.down else [],
        )
        for index, (change, hit) in enumerate(measurement.run.changes)
    ]


def pfc_result(measurement: Measurement) -> PfcResult | None:
    pfc, traced, fabric = measurement.run.pfc, measurement.backpressure, measurement.fabric
    if not pfc or not traced:
        return None
    roots: Counter[int] = Counter()
    for pause, root in traced.roots.items():
        if root is not None:
            roots[root] += pause.pauses
    return PfcResult(
        pauses=sum(traced.counts.values()),
        paused_ports=len(traced.counts),
        paused_nic_ports=sum(fabric.tier(port) == "nic" for port in traced.counts),
        peak_held_bytes=max(pfc.peak_held_bytes),
        roots=[
            PauseRoot(port=fabric.port_name(port), link=fabric.link_name(port), pauses=count)
            for port, count in roots.most_common(_ROOTS)
        ],
        victim_count=len(measurement.victims),
        victims=[
            PfcVictim(
                id=victim.outcome.transfer.id,
                src=fabric.names[victim.outcome.transfer.src],
                dst=fabric.names[victim.outcome.transfer.dst],
                completion_s=victim.outcome.completion_s or 0.0,
                fair_s=victim.fair_s,
                paused_at=fabric.link_name(victim.paused_at),
                root=fabric.link_name(victim.root),
            )
            for victim in measurement.victims[:MAX_NAMED]
        ],
        deadlock=[fabric.port_name(port) for port in pfc.deadlock],
    )


def event_sentences(measurement: Measurement, events: list[EventResult]) -> list[str]:
    sentences = []
    for event in events[:_EVENTS_IN_WORDS]:
        parts = [f"{counted(event.transfers_hit, 'transfer')} hit"] if event.transfers_hit else []
        if event.cut_off_gpus:
            parts.append(f"{some(event.cut_off_gpus)} cut off")
        if event.recovery_s is not None and event.recovery_wall_s is not None:
            wall = format_time(event.recovery_wall_s)
            parts.append(f"settled in {format_time(event.recovery_s)} ({wall} on this machine's clock)")
        sentences.append(f"At {format_time(event.at_s)}, {event.what}: {'; '.join(parts) or 'no transfer hit'}.")
    if more := len(events[_EVENTS_IN_WORDS:]):
        sentences.append(f"The report lists {counted(more, 'more event')}.")
    if unplayed := measurement.job.changes[len(events) :]:
        sentences.append(f"The run had ended before the event at {format_time(unplayed[0].time_s)}.")
    if measurement.job.changes and any(leg.held_s for outcome in measurement.over_fabric for leg in outcome.legs):
        held_s = [max((leg.held_s for leg in outcome.legs), default=0.0) for outcome in measurement.over_fabric]
        sentences.append(
            f"Up to {format_time(fmean(held_s))} of the mean was spent waiting for this machine to settle."
        )
    return sentences


def pfc_sentences(pfc: PfcResult | None) -> list[str]:
    if not pfc:
        return []
    if not pfc.pauses:
        return ["PFC never had to pause a port."]
    roots = f", most often for {listed([root.link for root in pfc.roots[:2]])}" if pfc.roots else ""
    sentences = [
        f"PFC paused {counted(pfc.paused_ports, 'port')} ({pfc.paused_nic_ports} of them on NICs) "
        f"{counted(pfc.pauses, 'time')}{roots}."
    ]
    if pfc.victims:
        worst = pfc.victims[0]
        sentences.append(
            f"{counted(pfc.victim_count, 'victim')}; the worst, {worst.src} → {worst.dst}, took "
            f"{worst.completion_s / worst.fair_s:.1f} times as long as fair sharing would, paused on "
            f"{worst.paused_at} for {worst.root}, which it never crossed."
        )
    return sentences

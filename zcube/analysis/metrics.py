"""The figures that summary.json gives for a fabric."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zcube.analysis.incidents import MOST_NAMED, event_figures, pfc_figures
from zcube.analysis.measurement import Measurement
from zcube.testbed.model.fabric import peer
from zcube.testbed.statistics.summaries import describe, describe_with_interval

HOT_LINKS = 5


def pooled_figures(measurements: Sequence[Measurement]) -> dict[str, Any]:
    """Counts, times and the verdict, over one case or several."""
    outcomes = [outcome for measurement in measurements for outcome in measurement.over_fabric]
    durations_s = [outcome.completion_s for outcome in outcomes]
    completion = describe_with_interval(durations_s)
    if len(measurements) > 1:
        completion["mean_ci95"] = None  # cases are different workloads, so an interval across them would mean nothing
    ideal = describe([m.ideal_s[outcome.transfer.id] for m in measurements for outcome in m.over_fabric])
    emulations = [m.run.emulation for m in measurements if m.run.emulation]
    marking = measurements[0].job.transport.congestion_control == "dctcp"
    return {
        "transfers": len(outcomes),
        "completed": len(durations_s) - durations_s.count(None),
        "cut_off": sum(outcome.cut_off for outcome in outcomes),
        "waited": sum(outcome.waited_s > 0 for outcome in outcomes),
        "mean_wait_s": sum(outcome.waited_s for outcome in outcomes) / max(1, len(outcomes)),
        "nvlink_transfers": sum(len(m.run.outcomes) for m in measurements) - len(outcomes),
        "completion_s": completion,
        "ideal_s": ideal,
        "slowdown": completion["mean"] / ideal["mean"] if completion["mean"] and ideal["mean"] else None,
        "drops": sum(int(emulation.drops.sum()) for emulation in emulations) if emulations else None,
        "retransmissions": sum(outcome.retransmissions or 0 for outcome in outcomes) if emulations else None,
        "ecn_marks": sum(int(emulation.marks.sum()) for emulation in emulations) if emulations and marking else None,
        "fidelity": _fidelity(measurements),
    }


def case_figures(measurement: Measurement) -> dict[str, Any]:
    emulation = measurement.run.emulation
    figures = pooled_figures([measurement])
    figures["fidelity"]["evidence"] = asdict(emulation.evidence) if emulation else None
    return figures | {
        "failure": measurement.run.failure,
        "scale": asdict(emulation.scale) if emulation else None,
        "wall_s": emulation.wall_s if emulation else None,
        "span_s": measurement.span_s,
        "relayed": sum(measurement.fabric.sender(*o.transfer[1:3]) != o.transfer.src for o in measurement.over_fabric),
        "imbalance": imbalance(measurement),
        "single_port_share": _single_port_share(measurement),
        "queue_share": _queue_share(measurement),
        "hot_links": _hot_links(measurement),
        "events": event_figures(measurement),
        "pfc": pfc_figures(measurement),
    }


def _fidelity(measurements: Sequence[Measurement]) -> dict[str, Any]:
    verdicts = [measurement.verdict for measurement in measurements]
    faults = [fault for verdict in verdicts if verdict for fault in verdict.faults]
    return {
        "verdict": "degraded" if faults else None if None in verdicts else "faithful",
        "reasons": [fault.reason for fault in faults],
        "remedies": list(dict.fromkeys(fault.remedy for fault in faults)),
    }


def imbalance(measurement: Measurement) -> dict[str, float | None]:
    """The busiest over the mean. NICs are compared within the servers that took part."""
    fabric = measurement.fabric
    sent, received = measurement.node_bytes
    servers = np.arange(fabric.gpus) // fabric.gpus_per_server

    def ratio(loads: NDArray[np.float64]) -> float | None:
        return float(loads.max() / loads.mean()) if loads.any() else None

    def among(gpus: list[int], loads: NDArray[np.float64]) -> float | None:
        return ratio(loads[: fabric.gpus][np.isin(servers, servers[gpus])])

    transfers = [outcome.transfer for outcome in measurement.over_fabric]
    return {
        "sending_nics": among([transfer.src for transfer in transfers], sent),
        "receiving_nics": among([transfer.dst for transfer in transfers], received),
        "leaves": ratio(sent[list(fabric.leaves)]),
    }


def _single_port_share(measurement: Measurement) -> float | None:
    """The share of transfers whose queue pairs all came in by one port of a NIC that has more."""
    outcomes = measurement.over_fabric
    if not outcomes or len(measurement.fabric.ports_of[0]) == 1:
        return None
    return sum(len({route.ports[-1] for route in outcome.routes}) == 1 for outcome in outcomes) / len(outcomes)


def _queue_share(measurement: Measurement) -> dict[str, float] | None:
    """Where the queued bytes were, by tier."""
    queued = measurement.mean_queued_bytes
    if queued is None or not queued.any():
        return None
    shares = dict.fromkeys(("nic", "fabric", "last-hop"), 0.0)
    for port, share in enumerate(queued / queued.sum()):
        shares[measurement.fabric.tier(port)] += float(share)
    return shares


def _hot_links(measurement: Measurement) -> list[dict[str, Any]]:
    """The overloaded switch ports with the longest queues or, without queues, those overloaded longest.

    The worst link between switches is always among them, since that is where a fabric can be at fault.
    """
    fabric, overloaded_s = measurement.fabric, measurement.contention.overloaded_s
    heat = overloaded_s if measurement.mean_queued_bytes is None else measurement.mean_queued_bytes
    ranked = [int(port) for port in np.argsort(-heat, kind="stable") if overloaded_s[port] > 0]
    hottest = ranked[:HOT_LINKS]
    inner = next((port for port in ranked if fabric.tier(port) == "fabric"), None)
    if inner is not None and inner not in hottest:
        hottest[-1] = inner
    return [_hot_link(measurement, port) for port in hottest]


def _hot_link(measurement: Measurement, port: int) -> dict[str, Any]:
    fabric, emulation = measurement.fabric, measurement.run.emulation
    peak_at_s = float(measurement.contention.peak_at_s[port])
    met = [
        outcome.transfer
        for outcome in measurement.over_fabric
        if any(leg.start_s <= peak_at_s <= (leg.end_s or 0) and port in leg.route.ports for leg in outcome.legs)
    ]
    return {
        "port": fabric.port_name(port),
        "from": fabric.names[fabric.ports[port].node],
        "to": fabric.names[fabric.ports[peer(port)].node],
        "tier": fabric.tier(port),
        "rate_bps": fabric.ports[port].rate_bps,
        "load": float(measurement.port_load[port]),
        "overloaded_s": float(measurement.contention.overloaded_s[port]),
        "peak_offered_bps": float(measurement.contention.peak_offered_bps[port]),
        "peak_at_s": peak_at_s,
        "peak_queued_bytes": int(emulation.queued_bytes[:, port].max()) if emulation else None,
        "transfers_at_peak": len(met),
        "transfers": [{"id": t.id, "src": f"g{t.src}", "dst": f"g{t.dst}"} for t in met[:MOST_NAMED]],
    }

"""The links that were offered more than their rate, and the transfers that met on them."""

import numpy as np

from zcube.analysis.measurement import Measurement
from zcube.results.incidents import MAX_NAMED, HotLink, NamedTransfer

HOT_LINKS = 5


def hot_links(measurement: Measurement) -> list[HotLink]:
    """The overloaded switch ports with the longest queues or, without queues, those overloaded longest.

    The worst link between switches is always among them, since that is where a fabric can be at fault.
    """
    fabric, overloaded_s = measurement.fabric, measurement.contention.overloaded_s
    heat = overloaded_s if measurement.mean_queued_bytes is None else measurement.mean_queued_bytes
    hot = overloaded_s > 0
    if measurement.job.program_gpus:  # what a program offers is not known, but a frame that waits at a switch shows it
        hot = (heat > 0) & np.array([port.node >= fabric.gpus for port in fabric.ports])
    ranked = [int(port) for port in np.argsort(-heat, kind="stable") if hot[port]]
    hottest = ranked[:HOT_LINKS]
    inner = next((port for port in ranked if fabric.tier(port) == "fabric"), None)
    if inner is not None and inner not in hottest:
        hottest[-1] = inner
    return [_hot_link(measurement, port) for port in hottest]


def _hot_link(measurement: Measurement, port: int) -> HotLink:
    fabric, peaks, contention = measurement.fabric, measurement.peak_queued_bytes, measurement.contention
    peak_at_s = float(contention.peak_at_s[port])
    met = [measurement.over_fabric[index].transfer for index in measurement.ended_legs.outcomes_on(port, peak_at_s)]
    return HotLink(
        port=fabric.port_name(port),
        from_node=fabric.names[fabric.ports[port].node],
        to=fabric.names[fabric.far_node(port)],
        tier=fabric.tier(port),
        rate_bps=fabric.ports[port].rate_bps,
        load=float(measurement.port_load[port]),
        overloaded_s=float(contention.overloaded_s[port]),
        peak_offered_bps=float(contention.peak_offered_bps[port]),
        peak_at_s=peak_at_s,
        peak_queued_bytes=None if peaks is None else int(peaks[port]),
        transfers_at_peak=len(met),
        transfers=[
            NamedTransfer(id=transfer.id, src=fabric.names[transfer.src], dst=fabric.names[transfer.dst])
            for transfer in met[:MAX_NAMED]
        ],
    )

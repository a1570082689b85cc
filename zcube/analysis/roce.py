"""What a run with RoCE's settings adds to the results, in numbers and in words."""

from statistics import fmean

from zcube.analysis.measurement import Measurement
from zcube.results.roce import RoceProfile, RoceResult
from zcube.testbed.io.units import format_size, format_time
from zcube.testbed.io.wording import counted
from zcube.testbed.model.roce_settings import DEFAULT_PROFILE, assumed_keys, overrides, resolve
from zcube.testbed.roce.method import LONG_TRANSFER_STEPS


def roce_profile(measurement: Measurement) -> RoceProfile | None:
    if not measurement.run.roce:
        return None
    settings = measurement.job.transport.roce
    return RoceProfile(
        profile=settings.profile or DEFAULT_PROFILE,
        values=resolve(settings).model_dump(mode="json"),
        overridden=list(overrides(settings)),
        assumed=assumed_keys(settings),
    )


def roce_result(measurement: Measurement) -> RoceResult | None:
    if not (totals := measurement.run.roce):
        return None
    long_s = LONG_TRANSFER_STEPS * (totals.step_s or 0.0)
    return RoceResult(
        shortcut_share=1.0 if totals.step_s else 0.0,
        step_s=totals.step_s,
        short_transfers=sum((outcome.completion_s or long_s) < long_s for outcome in measurement.over_fabric),
    )


def overhead_s(measurement: Measurement, ideal_s: float) -> float:
    """What headers and latency add to the mean transfer on a modelled fabric, which the ideal time leaves out."""
    if not measurement.run.roce or measurement.run.emulation:
        return 0.0
    roce, fabric = resolve(measurement.job.transport.roce), measurement.fabric
    sent = [outcome.legs[0] for outcome in measurement.over_fabric if outcome.completion_s and outcome.legs]
    latency_s = fmean(
        sum(roce.hop_delay_s + 8 * min(leg.size_bytes, roce.mtu) / fabric.ports[port].rate_bps for port in leg.ports)
        for leg in sent
    )
    return ideal_s * roce.header / roce.mtu + latency_s


def roce_sentences(measurement: Measurement, result: RoceResult | None, cnps: int | None) -> list[str]:
    peaks = measurement.peak_queued_bytes
    if not result or peaks is None:
        return []
    sentences = [f"Receivers sent {counted(cnps, 'CNP')}."] if cnps else []
    if (port := measurement.deepest_port) is not None:
        depth = "" if measurement.real_queue_depths else " as emulated, which is not a real switch's depth"
        sentences.append(
            f"The deepest queue, at {measurement.fabric.link_name(port)}, was {format_size(peaks[port])}{depth}."
        )
    if measurement.run.emulation:
        return sentences + (["This ran at true scale, so queue depths are real."] * measurement.real_queue_depths)
    if not result.step_s:
        return [*sentences, "None of this run took the shortcut: it went packet by packet."]
    sentences.append(f"All of this run took the shortcut, in steps of {format_time(result.step_s)}.")
    if result.short_transfers:
        sentences.append(
            f"That times {counted(result.short_transfers, 'short transfer')} only to within "
            f"{format_time(2 * result.step_s)}; roce.exact would do better."
        )
    return sentences

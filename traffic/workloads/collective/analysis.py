"""Each fabric's figures, and the comparison between fabrics."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from zcube.analysis.findings import caveats, rank
from zcube.analysis.measurement import Measurement
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import listed, percent
from zcube.testbed.statistics.summaries import describe
from zcube.traffic.workloads.collective.program import Span, StepLog
from zcube.traffic.workloads.collective.settings import Collective
from zcube.traffic.workloads.moe.settings import DecodeStep


def step_figures(measurement: Measurement) -> dict[str, Any]:
    if not isinstance(log := measurement.run.log, StepLog):
        return {}
    others = [outcome.completion_s for outcome in measurement.over_fabric if outcome.transfer.id not in log.ids]
    beside = {"beside_completion_s": describe(others)} if others else {}
    if isinstance(log.subject, DecodeStep):
        return {"moe": _decode_step(log, log.subject), **beside}
    assert isinstance(log.subject, Collective)
    return {"collective": _collective(log, log.subject, measurement.fabric.gpus), **beside}


def compare_steps(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    blocks = {label: own.get("collective") or own.get("moe") or {} for label, own in figures.items()}
    times_s = {label: block["time_s"] for label, block in blocks.items() if block.get("time_s")}
    ranking = rank({label: {0: time_s} for label, time_s in times_s.items()})
    what = next(block.get("operation", "decode step") for block in blocks.values() if block)
    finding = "No fabric finished."
    if times_s:
        winners, best = ranking["winners"] or list(times_s), format_time(min(times_s.values()))
        gaps = [
            f"{label} took {percent(g['relative'])} longer" for label, g in ranking["differences"].items() if g["clear"]
        ]
        finding = f"The {what} took {best} on {listed(winners)}{', a tie' * (len(winners) > 1)}"
        finding += f"; {listed(gaps)}." if gaps else "."
        if stuck := [label for label in blocks if label not in times_s]:
            finding += f" It did not finish on {listed(stuck)}."
    if any(measurement.job.router.name == "ecmp" and measurement.job.router.lanes > 1 for measurement in measurements):
        finding += " ECMP's hashes were drawn once; other seeds draw others."
    return ranking | {"finding": caveats(finding, measurements, figures), "p99_caveat": None}


def mean_s(spans: Sequence[Span]) -> float | None:
    times_s = [span.time_s for span in spans if span.time_s is not None]
    return fmean(times_s) if len(times_s) == len(spans) else None


def _collective(log: StepLog, settings: Collective, ranks: int) -> dict[str, Any]:
    time_s = mean_s(log.spans)
    return {
        "operation": settings.operation[0],
        "bytes": settings.size,
        "ranks": ranks,
        "pxn": settings.pxn,
        "iterations_s": [span.time_s for span in log.spans],
        "time_s": time_s,
        "algorithm_bytes_per_s": time_s and settings.size / time_s,
        "bus_bytes_per_s": time_s and settings.size / time_s * settings.bus_factor(ranks),
    }


def _decode_step(log: StepLog, step: DecodeStep) -> dict[str, Any]:
    """Under overlap the first layer fills the pipeline, so the later ones stand for those that were not played."""
    decoder, batch, layers = step.decoder, step.settings.batch, log.named("layer")
    time_s = played_s = mean_s(layers)
    if played_s is not None:
        typical_s = mean_s(layers[step.settings.overlap :] or layers) or 0.0
        time_s = played_s * len(layers) + typical_s * (decoder.model.moe_layers - len(layers))
        time_s += decoder.outside_experts_s(batch)
    figures = {"batch": batch, "overlap": step.settings.overlap, "gpu": step.gpu_name, "time_s": time_s}
    for part in ("dispatch", "combine"):
        figures |= {
            f"{part}_bytes": decoder.exchanged_bytes(part, batch / step.halves),
            f"{part}_s": mean_s(log.named(part)),
            f"{part}_latency_s": fmean(span.latency_s for span in log.named(part)),
        }
    return figures | {"tokens_per_s_per_gpu": time_s and batch / time_s}

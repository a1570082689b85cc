"""Puts the answers of the other modules together, as a fabric's blocks of summary.json."""

from collections.abc import Mapping

from zcube.analysis.balance import imbalance, queue_share, single_port_share
from zcube.analysis.explanation import explain
from zcube.analysis.hot_links import hot_links
from zcube.analysis.incidents import event_results, pfc_result
from zcube.analysis.measurement import Measurement
from zcube.analysis.roce import roce_profile, roce_result
from zcube.analysis.totals import repeated_metrics, totals
from zcube.results.incidents import BufferCycle, CablingCheck
from zcube.results.summary import FabricResult, RunResult


def run_result(measurement: Measurement) -> RunResult:
    """One case on one fabric."""
    emulation, common = measurement.run.emulation, totals([measurement])
    windowed = measurement.job.transport.congestion_control == "window"
    fields = dict(common) | {
        "fidelity": common.fidelity.model_copy(update={"evidence": emulation.evidence if emulation else None}),
        "failure": measurement.run.failure,
        "scale": emulation.scale if emulation else None,
        "mtu": emulation.mtu if emulation else None,
        "window_bytes": emulation.window_bytes if emulation and windowed else None,
        "verified_bytes": emulation.verified_bytes if emulation else None,
        "wall_s": emulation.wall_s if emulation else None,
        "span_s": measurement.span_s,
        "relayed": _count_relayed(measurement),
        "imbalance": imbalance(measurement),
        "single_port_share": single_port_share(measurement),
        "queue_share": queue_share(measurement),
        "hot_links": hot_links(measurement),
        "events": event_results(measurement),
        "pfc": pfc_result(measurement),
        "roce": roce_result(measurement),
        "explanation": "",
    }
    result = RunResult.model_validate(repeated_metrics(list(common.workloads.values())) | fields)
    return result.model_copy(update={"explanation": explain(measurement, result)})


def fabric_result(
    measurements: Mapping[str, Measurement],
    cases: Mapping[str, RunResult],
    cycles: list[BufferCycle] | None,
    cabling: CablingCheck | None,
) -> FabricResult:
    """One fabric, over all the cases that it has run so far."""
    first, common = next(iter(measurements.values())), totals(list(measurements.values()))
    job = first.job
    fields = dict(common) | {
        "type": job.fabric.kind,
        "policy": job.router.name,
        "scheduler": job.scheduler,
        "sender": ("program" if job.program_gpus else job.sender) if first.run.emulation else None,
        "queue_pairs": job.workloads[0].queue_pairs,
        "lossless": job.transport.pfc,
        "congestion_control": job.transport.congestion_control,
        "roce": roce_profile(first),
        "buffer_cycles": cycles,
        "cabling": cabling,
        "gpus": job.fabric.gpus,
        "nic_bps": job.fabric.nic_bps,
        "switches": len(job.fabric.boxed_switches),
        "links": len(job.fabric.cabled_ports),
        "cases": cases,
    }
    return FabricResult.model_validate(repeated_metrics(list(common.workloads.values())) | fields)


def _count_relayed(measurement: Measurement) -> int:
    """How many transfers left by another GPU's NIC. None do if all the GPUs reach the same switches."""
    fabric = measurement.fabric
    if len(set(fabric.gpu_islands)) == 1:
        return 0
    transfers = (outcome.transfer for outcome in measurement.over_fabric)
    return sum(fabric.sender(transfer.src, transfer.dst) != transfer.src for transfer in transfers)

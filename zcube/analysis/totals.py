"""Counts, times and the verdict of one fabric, over one case or several."""

from collections.abc import Sequence
from typing import Any

from zcube.analysis.measurement import Measurement
from zcube.results.summary import Fidelity, Totals, WorkloadResult
from zcube.testbed.model.workload import NamedWorkload
from zcube.testbed.statistics.transfers import TransferStatistics, transfer_statistics


def totals(measurements: Sequence[Measurement]) -> Totals:
    """Workloads' own metrics belong to one case, so they are left out of totals over several."""
    job = measurements[0].job
    workloads = {named.name: _workload_result(measurements, named) for named in job.workloads}
    everything = _statistics(measurements, None if len(workloads) > 1 else job.workloads[0].name)
    counters = [measurement.run.counters for measurement in measurements if measurement.run.counters]
    marking = job.transport.congestion_control in ("dctcp", "dcqcn")
    with_queues = [measurement for measurement in measurements if measurement.peak_queued_bytes is not None]
    roce = [measurement.run.roce for measurement in measurements if measurement.run.roce]
    return Totals(
        **dict(everything),
        drops=sum(int(ports.drops.sum()) for ports in counters) if counters else None,
        retransmissions=sum(map(_retransmissions, measurements)) if counters else None,
        ecn_marks=sum(int(ports.marks.sum()) for ports in counters) if counters and marking else None,
        cnps=sum(run.cnps for run in roce) if roce and marking else None,
        peak_queue_bytes=max(map(_peak_queue_bytes, with_queues), default=None),
        real_queue_depths=all(measurement.real_queue_depths for measurement in measurements),
        pause_frames=sum(pause.pauses for one in measurements for pause in one.run.pauses) if counters else None,
        fidelity=_fidelity(measurements),
        workloads=workloads,
    )


def repeated_metrics(workloads: Sequence[WorkloadResult]) -> dict[str, Any]:
    """The workloads' own metrics, to stand beside the totals. If two have the same key, the earlier workload's does."""
    found: dict[str, Any] = {}
    for workload in workloads:
        found = (workload.model_extra or {}) | found
    return found


def _retransmissions(measurement: Measurement) -> int:
    if emulation := measurement.run.emulation:  # which also knows those of other software's connections
        return emulation.evidence.retransmissions
    return sum(outcome.retransmissions or 0 for outcome in measurement.over_fabric)


def _peak_queue_bytes(measurement: Measurement) -> int:
    peaks, port = measurement.peak_queued_bytes, measurement.deepest_port
    return 0 if peaks is None or port is None else int(peaks[port])


def _workload_result(measurements: Sequence[Measurement], named: NamedWorkload) -> WorkloadResult:
    metrics = measurements[0].metrics.get(named.name) if len(measurements) == 1 else None
    common = {"type": named.type, "queue_pairs": named.queue_pairs, **dict(_statistics(measurements, named.name))}
    own_keys = metrics.as_dict() if metrics else {}
    if taken := own_keys.keys() & common.keys():
        raise TypeError(f"the metrics of {named.type} must not have the field {min(taken)}, which every workload has")
    return WorkloadResult.model_validate(common | own_keys)


def _statistics(measurements: Sequence[Measurement], workload: str | None) -> TransferStatistics:
    if workload and len(measurements) == 1:
        return measurements[0].workloads[workload].statistics
    return transfer_statistics(*(measurement.timed_outcomes(workload) for measurement in measurements))


def _fidelity(measurements: Sequence[Measurement]) -> Fidelity:
    by_case = [measurement.run.faults for measurement in measurements]
    faults = [fault for found in by_case for fault in found or ()]
    bounds = [
        run.emulation.error_bound for one in measurements if (run := one.run).emulation and run.faults is not None
    ]
    return Fidelity(
        verdict="degraded" if faults else None if None in by_case else "faithful",
        reasons=[fault.reason for fault in faults],
        remedies=list(dict.fromkeys(fault.remedy for fault in faults)),
        error_bound=max(filter(None, bounds)) if len(bounds) == len(measurements) and all(bounds) else None,
    )

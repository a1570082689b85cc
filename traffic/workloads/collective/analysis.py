"""The analysis of `collective`: its time, and its bandwidths as nccl-tests defines them."""

from collections.abc import Mapping

from zcube.testbed.io.result_model import ResultModel
from zcube.traffic.workloads.base.analysis import Analysis, Comparison, WorkloadRun
from zcube.traffic.workloads.collective.program import ProgramRecord, mean_time_s
from zcube.traffic.workloads.collective.program_results import ProgramMetrics, compare_programs, other_traffic
from zcube.traffic.workloads.collective.settings import Collective

Run = WorkloadRun[ProgramRecord[Collective]]


class CollectiveTimes(ResultModel):
    operation: str
    bytes: int
    ranks: int
    pxn: bool
    iterations_s: list[float | None]
    time_s: float | None  # the mean time of an iteration
    algorithm_bytes_per_s: float | None
    bus_bytes_per_s: float | None


class CollectiveMetrics(ProgramMetrics):
    collective: CollectiveTimes


class CollectiveAnalysis(Analysis[ProgramRecord[Collective], CollectiveMetrics]):
    metrics_type = CollectiveMetrics
    default_sweep_columns = ("collective_s", "bus_bytes_per_s")
    waits_for_slowest = True

    def measure(self, run: Run) -> CollectiveMetrics:
        settings, spans, ranks = run.record.subject, run.record.spans, run.job.fabric.gpus
        time_s = mean_time_s(spans)
        times = CollectiveTimes(
            operation=settings.operation[0],
            bytes=settings.size,
            ranks=ranks,
            pxn=settings.pxn,
            iterations_s=[span.time_s for span in spans],
            time_s=time_s,
            algorithm_bytes_per_s=time_s and settings.size / time_s,
            bus_bytes_per_s=time_s and settings.size / time_s * settings.bus_factor(ranks),
        )
        return CollectiveMetrics(collective=times, **other_traffic(run))

    def compare(self, runs: Mapping[str, Run], metrics: Mapping[str, CollectiveMetrics]) -> Comparison:
        operation = next(iter(metrics.values())).collective.operation
        return compare_programs(operation, {label: metrics[label].collective.time_s for label in metrics}, runs)

    def sweep_columns(self) -> Mapping[str, str]:
        return {"collective_s": "collective.time_s", "bus_bytes_per_s": "collective.bus_bytes_per_s"}

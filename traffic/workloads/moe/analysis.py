"""The analysis of `moe`: the time of a whole decode step, and the optional study of cost."""

from collections.abc import Mapping
from statistics import fmean

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.job import Job
from zcube.traffic.workloads.base.analysis import Analysis, Comparison, WorkloadRun
from zcube.traffic.workloads.collective.program import ProgramRecord, mean_time_s
from zcube.traffic.workloads.collective.program_results import ProgramMetrics, compare_programs, other_traffic
from zcube.traffic.workloads.moe.priced_cluster import PricedCluster, decode_workload
from zcube.traffic.workloads.moe.settings import DecodeStep
from zcube.traffic.workloads.moe.study import run_study
from zcube.traffic.workloads.moe.study_results import CostStudy

Run = WorkloadRun[ProgramRecord[DecodeStep]]

_STUDY_COLUMNS = ("batch", "usd_per_gpu", "tokens_per_s_per_usd")


class DecodeStepTimes(ResultModel):
    """The times of a decode step. Dispatch and combine are given for one layer, as the mean of the layers played."""

    batch: int
    overlap: bool
    gpu: str
    time_s: float | None
    dispatch_bytes: float
    dispatch_s: float | None
    dispatch_latency_s: float
    combine_bytes: float
    combine_s: float | None
    combine_latency_s: float
    tokens_per_s_per_gpu: float | None


class MoeMetrics(ProgramMetrics):
    moe: DecodeStepTimes


class MoeAnalysis(Analysis[ProgramRecord[DecodeStep], MoeMetrics]):
    metrics_type = MoeMetrics
    study_type = CostStudy
    default_sweep_columns = ("decode_step_s", "dispatch_s")
    waits_for_slowest = True

    def measure(self, run: Run) -> MoeMetrics:
        record, step = run.record, run.record.subject
        batch, time_s = step.settings.batch, _step_time_s(record)
        dispatches, combines = record.named("dispatch"), record.named("combine")
        times = DecodeStepTimes(
            batch=batch,
            overlap=step.settings.overlap,
            gpu=step.gpu_name,
            time_s=time_s,
            dispatch_bytes=step.decoder.exchanged_bytes("dispatch", batch / step.micro_batches),
            dispatch_s=mean_time_s(dispatches),
            dispatch_latency_s=fmean(span.latency_s for span in dispatches),
            combine_bytes=step.decoder.exchanged_bytes("combine", batch / step.micro_batches),
            combine_s=mean_time_s(combines),
            combine_latency_s=fmean(span.latency_s for span in combines),
            tokens_per_s_per_gpu=time_s and batch / time_s,
        )
        return MoeMetrics(moe=times, **other_traffic(run))

    def compare(self, runs: Mapping[str, Run], metrics: Mapping[str, MoeMetrics]) -> Comparison:
        return compare_programs("decode step", {label: metrics[label].moe.time_s for label in metrics}, runs)

    def study(self, jobs: Mapping[str, Job]) -> CostStudy | None:
        settings = decode_workload(next(iter(jobs.values()))).subject.settings.study
        return run_study({label: PricedCluster.of(job) for label, job in jobs.items()}, settings) if settings else None

    def sweep_columns(self) -> Mapping[str, str]:
        return {
            **{f"study_{name}": f"study.{name}" for name in _STUDY_COLUMNS},
            "decode_step_s": "moe.time_s",
            "dispatch_s": "moe.dispatch_s",
            "combine_s": "moe.combine_s",
        }

    def study_values(self, study: CostStudy, label: str) -> Mapping[str, float]:
        """Return a fabric's values under the tightest limit on the time per output token."""
        row = next(row for row in study.rows if row.fabric == label)
        return {name: getattr(row, name) for name in _STUDY_COLUMNS}


def _step_time_s(record: ProgramRecord[DecodeStep]) -> float | None:
    """Return the time of a whole decode step, or None if a layer never ended.

    It is the sum of the layers that were played, an estimate for the other expert layers, and the parts of the model
    that have no experts.
    """
    step, layers = record.subject, record.named("layer")
    if (played_s := mean_time_s(layers)) is None:
        return None
    # With overlap the first layer fills the pipeline, so only the later ones are typical.
    typical_s = mean_time_s((layers[1:] or layers) if step.settings.overlap else layers) or 0.0
    time_s = played_s * len(layers) + typical_s * (step.decoder.model.moe_layers - len(layers))
    return time_s + step.decoder.outside_experts_s(step.settings.batch)

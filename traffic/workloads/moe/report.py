"""The tables of a `moe` run, and of its study of cost."""

from zcube.testbed.io.text_table import TextTable, Topic, time_cell
from zcube.testbed.io.units import format_size
from zcube.testbed.io.wording import significant
from zcube.traffic.workloads.base.report import COMPLETION_LEGEND, Report, Section, StudySection, WorkloadView
from zcube.traffic.workloads.collective.program_results import program_table, with_case
from zcube.traffic.workloads.moe.analysis import MoeMetrics
from zcube.traffic.workloads.moe.pareto import pareto_plot
from zcube.traffic.workloads.moe.study_results import CostStudy, StudyRow, gain_range

_CAPTION = (
    "A large dot is a fabric at the GPU's standard link rate, and its line shows slower and faster links. The grey "
    "band is the Pareto front. Exchanges are played on the fluid engine and scaled; compute and prices are "
    "assumptions, from the hardware file."
)


class MoeReport(Report[MoeMetrics]):
    shows_slowdown = False

    def section(self, view: WorkloadView[MoeMetrics]) -> Section:
        first = next(iter(view.metrics.values())).moe
        title = f"A decode step with {first.batch:,} requests per GPU"
        title += ", in overlapping halves" if first.overlap else ""
        cells = {
            label: {
                "Dispatch": time_cell(metrics.moe.dispatch_s),
                "Combine": time_cell(metrics.moe.combine_s),
                "Step": time_cell(metrics.moe.time_s),
                "Tokens/s/GPU": significant(metrics.moe.tokens_per_s_per_gpu),
            }
            for label, metrics in view.metrics.items()
        }
        return Section(with_case(title, view.case), [program_table(view, cells)], COMPLETION_LEGEND)

    def study_section(self, study: CostStudy) -> StudySection:
        tables = [table for table in _study_tables(study) if table.rows]
        return StudySection(Topic("Tokens for a dollar", study.finding, tables), pareto_plot(study), _CAPTION)


def _study_tables(study: CostStudy) -> list[TextTable]:
    rows = [
        (
            f"{row.fabric}, within {time_cell(row.tpot_limit_s)}",
            _batch_cell(row),
            row.held_by,
            significant(row.tokens_per_s_per_gpu),
            f"${row.usd_per_gpu:,.0f}",
            significant(1000 * row.tokens_per_s_per_usd),
        )
        for row in study.rows
    ]
    thinner = [
        (
            f"{row.gpus} GPUs, within {time_cell(row.tpot_limit_s)}",
            f"{format_size(row.rate_bps / 8)}/s",
            gain_range([row]),
        )
        for row in study.thinner
    ]
    changed = [
        (
            row.change,
            ", ".join(f"{kind} {count}" for kind, count in row.winners.items() if count) or "–",
            gain_range(row.against_scale_up),
        )
        for row in study.sensitivity
    ]
    return [
        TextTable(
            ("Fabric and limit", "Batch", "Limited by", "Tokens/s/GPU", "Cost per GPU", "Tokens/s per $1,000"), rows
        ),
        TextTable(("Scale-up with thinner links", "Best rate", "Gain"), thinner),
        TextTable(
            ("If the assumptions change", "Most cost-effective, and how often", "Switchless against scale-up"), changed
        ),
    ]


def _batch_cell(row: StudyRow) -> str:
    if not row.batch:
        return "none"
    return f"{row.batch:,} in halves" if row.overlap else f"{row.batch:,}"

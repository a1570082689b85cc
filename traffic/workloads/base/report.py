"""A workload's section of the report. It is described as data, which the terminal and the page then show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.text_table import TextTable, Topic, time_cell
from zcube.testbed.io.wording import significant
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.statistics.ranking import Ranking
from zcube.testbed.statistics.summaries import DurationsWithInterval
from zcube.testbed.statistics.transfers import TransferStatistics
from zcube.traffic.workloads.base.analysis import number_fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Metrics = TypeVar("Metrics")  # None for a workload without an analysis

COMPLETION_LEGEND = (
    "Times run to the last byte at the receiver, in real units. Ideal is the mean on a non-blocking fabric with the "
    "same NICs: delay up to it is unavoidable, and delay beyond it is the fabric's."
)


@dataclass(frozen=True)
class WorkloadView(Generic[Metrics]):
    """One workload's stored results in one case. The mappings are by fabric, and have the same keys."""

    case: str
    statistics: Mapping[str, TransferStatistics]
    metrics: Mapping[str, Metrics]
    verdicts: Mapping[str, str]
    ranking: Ranking
    real_packets: bool  # whether the engine measured the network, or modelled it

    def against_fastest(self, label: str) -> str:
        """The cell that compares a fabric with the fastest one."""
        if not (gap := self.ranking.differences.get(label)):
            return "fastest" if label == self.ranking.fastest else "–"
        digits = 1 if gap.relative < 0.1 else 0
        spread = f" ± {100 * (gap.ci95[1] - gap.relative):.{digits}f}" if gap.ci95 else ""
        return f"{gap.relative:+.{digits}%}{spread}"


@dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[TextTable]
    legend: str = ""  # how to read the tables; only the page shows it
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class CdfPlot(NamedTuple):
    durations_s: Mapping[str, Sequence[float]]  # by fabric; infinite for what never ended
    x_label: str
    y_label: str
    ideal_s: Sequence[float] = ()


class StackedBarPlot(NamedTuple):
    bars: Mapping[str, Sequence[float]]  # by fabric, a value for each part
    parts: Sequence[str]
    x_label: str
    shares: bool = False  # or else the values are seconds


class DrawnPlot(NamedTuple):
    """Any other plot. The colours "C0", "C1" and so on are the report's own."""

    height_in: float
    draw: Callable[["Figure"], None]


Plot = CdfPlot | StackedBarPlot | DrawnPlot


class StudySection(NamedTuple):
    topic: Topic
    plot: Plot
    caption: str


class Report(Generic[Metrics]):
    """By default, a table of completion times and a table of the numbers among the workload's metrics."""

    shows_slowdown = True  # whether the page plots its transfers' slowdown by size

    def title(self, view: WorkloadView[Metrics]) -> str:
        return "Completion times" if view.case == ONLY_CASE else f"Completion times ({view.case})"

    def section(self, view: WorkloadView[Metrics]) -> Section:
        return Section(self.title(view), [_completion_table(view), *_number_table(view)], COMPLETION_LEGEND)

    def plots(self, view: WorkloadView[Metrics], rows: Mapping[str, Sequence[Any]]) -> Sequence[Plot]:
        """`rows` are those of the analysis's `csv_file`, by fabric."""
        return ()

    def study_section(self, study: Any) -> StudySection | None:
        """`study` is of the analysis's `study_type`."""
        return None


def margin_cell(times: DurationsWithInterval) -> str:
    """Half the width of the mean's 95% interval."""
    return time_cell(round(times.mean_ci95[1] - (times.mean or 0), 9) if times.mean_ci95 else None)


def _completion_table(view: WorkloadView[Any]) -> TextTable:
    rows = [
        (
            label,
            f"{statistics.completed}/{statistics.transfers}",
            time_cell(statistics.completion_s.mean),
            margin_cell(statistics.completion_s),
            time_cell(statistics.completion_s.p50),
            time_cell(statistics.completion_s.p99),
            time_cell(statistics.ideal_s.mean),
            view.against_fastest(label),
            view.verdicts[label],
        )
        for label, statistics in view.statistics.items()
    ]
    return TextTable(("Fabric", "Done", "Mean", "± 95%", "P50", "P99", "Ideal", "vs fastest", "Verdict"), rows)


def _number_table(view: WorkloadView[Any]) -> list[TextTable]:
    first = next(iter(view.metrics.values()))
    names = number_fields(type(first)) if isinstance(first, ResultModel) else []
    rows = [
        (label, *(significant(getattr(metrics, name)) for name in names)) for label, metrics in view.metrics.items()
    ]
    return [TextTable(("Fabric", *names), rows)] if names else []

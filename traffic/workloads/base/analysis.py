"""How a workload's record becomes its metrics, and how fabrics are compared on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import listed
from zcube.testbed.model.job import Job
from zcube.testbed.model.measurements import PortCounters
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.workload import NamedWorkload
from zcube.testbed.statistics.ranking import Ranking, rank
from zcube.testbed.statistics.summaries import p99_caveat
from zcube.testbed.statistics.transfers import TransferStatistics

Record = TypeVar("Record")  # what `Workload.record` returns
Metrics = TypeVar("Metrics", bound=ResultModel)  # what the workload adds to summary.json

COMPLETION_COLUMNS = ("completion_mean_s", "completion_p99_s")  # of sweep.csv
COMMON_CSV_FILES = ("transfers.csv", "ports.csv", "nodes.csv", "queues.csv", "pauses.csv", "rates.csv", "link_use.csv")


@dataclass(frozen=True)
class WorkloadRun(Generic[Record]):
    """One workload's part of one job."""

    job: Job
    named: NamedWorkload
    record: Record
    outcomes: Sequence[Outcome]  # in order of their starts; their ids include `named.id_offset`
    other_outcomes: Sequence[Outcome]  # of the job's other workloads
    ideal_s: Mapping[int, float]  # by transfer id: its time on a non-blocking fabric
    statistics: TransferStatistics
    counters: PortCounters | None = None  # of the whole job, if the engine has them


class Comparison(NamedTuple):
    """How the fabrics compare on one workload."""

    ranking: Ranking
    finding: str
    p99_caveat: str | None = None


@dataclass(frozen=True)
class CsvFile:
    """A file that a workload adds to each fabric's folder. The columns `case` and `workload` are added to it."""

    name: str
    row_type: type[Any]  # a NamedTuple, whose fields are the columns

    def __post_init__(self) -> None:
        if self.name in COMMON_CSV_FILES or {"case", "workload"} & {*self.row_type._fields}:
            raise TypeError(f"{self.name}: every run has that file, or a column `case` or `workload`; rename it")


class Analysis(ABC, Generic[Record, Metrics]):
    """A subclass gives `metrics_type` and `measure`. The rest has defaults that look at transfers alone."""

    metrics_type: type[Metrics]
    csv_file: CsvFile | None = None
    study_type: type[ResultModel] | None = None
    default_sweep_columns: Sequence[str] = COMPLETION_COLUMNS
    waits_for_slowest = False  # if so, a run is explained by its busiest link, not by its mean transfer

    @abstractmethod
    def measure(self, run: WorkloadRun[Record]) -> Metrics: ...

    def explain(self, metrics: Metrics) -> str:
        """Sentences on where one fabric's time went."""
        return ""

    def compare(self, runs: Mapping[str, WorkloadRun[Record]], metrics: Mapping[str, Metrics]) -> Comparison:
        """Both arguments are by fabric."""
        return compare_transfers(runs)

    def csv_rows(self, run: WorkloadRun[Record]) -> Iterable[Sequence[object]]:
        """The rows of `csv_file`."""
        return ()

    def study(self, jobs: Mapping[str, Job]) -> ResultModel | None:
        """Further work on all the fabrics together, once they have run. It returns a `study_type`."""
        return None

    def sweep_columns(self) -> Mapping[str, str]:
        """Columns for sweep.csv, each with the dotted path of its value in the metrics."""
        return {name: name for name in number_fields(self.metrics_type)}

    def study_values(self, study: Any, label: str) -> Mapping[str, float]:
        """One fabric's values from the study. In `sweep_columns` their paths begin with `study.`."""
        return {}

    def overloaded(self, metrics: Metrics) -> bool:
        """Whether work arrived faster than it was done, so that times depend on the length of the run."""
        return False


def number_fields(model: type[ResultModel]) -> list[str]:
    """The fields that hold one number."""
    numbers = (int, float, int | None, float | None)
    return [name for name, field in model.model_fields.items() if field.annotation in numbers]


def compare_transfers(runs: Mapping[str, WorkloadRun[Any]]) -> Comparison:
    """Compare fabrics by their transfers' completion times, including any wait before a transfer could start."""
    finished = {label: run for label, run in runs.items() if run.statistics.completion_s.mean is not None}
    times_s = {
        label: {
            outcome.transfer.id: outcome.waited_s + (outcome.completion_s or 0)
            for outcome in run.outcomes
            if outcome.over_fabric
        }
        for label, run in finished.items()
    }
    # A transfer that stays inside a server on one fabric may cross another, whose servers hold one GPU.
    shared = [key for key in next(iter(times_s.values()), ()) if all(key in times for times in times_s.values())]
    ranking = rank({label: {key: times[key] for key in shared} for label, times in times_s.items() if shared})
    finding = _soonest(ranking, ranking.fastest, finished) if ranking.fastest else _no_comparison(runs)
    return Comparison(ranking, finding, p99_caveat(next(iter(runs.values())).statistics.transfers))


def _soonest(ranking: Ranking, fastest: str, runs: Mapping[str, WorkloadRun[Any]]) -> str:
    best, gaps = runs[fastest].statistics, ranking.clear_gaps()
    waited = any(run.statistics.waited for run in runs.values())
    if len(ranking.leaders()) == 1:
        mean_s = (best.completion_s.mean or 0) + best.mean_wait_s
        finding = f"{fastest} finished soonest, in {format_time(mean_s)} on average."
    elif gaps:
        finding = f"{listed(ranking.leaders())} finished soonest, with no clear difference between them."
    else:
        finding = f"No clear difference between {listed(ranking.winners)}."
    if gaps:
        same = "requests" if waited or any(run.job.scheduler != "random" for run in runs.values()) else "transfers"
        finding += f" On the same {same}, {listed(gaps)}.{ranking.unclear_gaps()}"
        if any(gap.clear and gap.ci95 is None for gap in ranking.differences.values()):
            finding += " There are too few transfers for a confidence interval; try other seeds."
    if waited:
        finding += " This comparison counts the wait for a decode GPU with room, which completion times leave out."
    return finding


def _no_comparison(runs: Mapping[str, WorkloadRun[Any]]) -> str:
    for label, run in runs.items():
        if (mean_s := run.statistics.completion_s.mean) is not None:
            if len(runs) == 1:
                return f"A transfer on {label} took {format_time(mean_s)} on average; no other fabric ran."
            return f"Only {label} finished every transfer, in {format_time(mean_s)} on average."
    return "No comparison: no fabric has a time for every transfer."

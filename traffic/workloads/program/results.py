"""How long a user's program took on each fabric, and what it printed."""

import math
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.text_table import TextTable, time_cell
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed
from zcube.testbed.statistics.ranking import rank
from zcube.traffic.workloads.base.analysis import Analysis, Comparison, CsvFile, WorkloadRun
from zcube.traffic.workloads.base.report import Report, Section, WorkloadView
from zcube.traffic.workloads.program.workload import ProgramRecord

LEAST_NETWORK_SHARE = 0.5  # of a program's time; with less, that time says little about the fabric

_ON_ONE_LINE = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})
_LEGEND = (
    "Times are on the machine's clock, from a rank's start to its exit, over the scaled-down links. At full rate is "
    "the slowest rank's time divided by the stretch, which is right only for the part that was spent on the network."
)


class ProgramTimes(ResultModel):
    """The times are None unless every rank ended with status zero."""

    ranks: int
    succeeded: int
    wall_s: float | None = None  # of the slowest rank, on the machine's clock
    mean_wall_s: float | None = None
    time_s: float | None = None  # of the slowest rank, in real time; None if the links were mostly idle


class ProgramMetrics(ResultModel):
    program: ProgramTimes


class RankRow(NamedTuple):
    rank: int
    gpu: str
    status: int | None
    wall_s: float
    output: str | None


class ProgramAnalysis(Analysis[ProgramRecord, ProgramMetrics]):
    metrics_type = ProgramMetrics
    csv_file = CsvFile("programs.csv", RankRow)
    default_sweep_columns = ("program_time_s",)

    def measure(self, run: WorkloadRun[ProgramRecord]) -> ProgramMetrics:
        states, stretch = run.record
        walls_s = [state.wall_s for state in states if state.status == 0]
        ranks = len(run.named.workload.program_gpus)
        if len(walls_s) < ranks:
            return ProgramMetrics(program=ProgramTimes(ranks=ranks, succeeded=len(walls_s)))
        time_s = max(walls_s) / stretch
        times = ProgramTimes(
            ranks=ranks,
            succeeded=ranks,
            wall_s=max(walls_s),
            mean_wall_s=fmean(walls_s),
            time_s=time_s if _most_network_time_s(run) >= LEAST_NETWORK_SHARE * time_s else None,
        )
        return ProgramMetrics(program=times)

    def explain(self, metrics: ProgramMetrics) -> str:
        times = metrics.program
        if times.wall_s is None:
            return f"{times.succeeded:,} of {counted(times.ranks, 'rank')} succeeded; programs.csv has their output."
        return f"The slowest of {counted(times.ranks, 'rank')} took {format_time(times.wall_s)}."

    def compare(
        self, runs: Mapping[str, WorkloadRun[ProgramRecord]], metrics: Mapping[str, ProgramMetrics]
    ) -> Comparison:
        return compare_times({label: found.program for label, found in metrics.items()})

    def csv_rows(self, run: WorkloadRun[ProgramRecord]) -> Iterator[RankRow]:
        for number, (gpu, status, wall_s, output) in enumerate(run.record.states):
            yield RankRow(
                number, run.job.fabric.names[gpu], status, wall_s, output.removesuffix("\n").translate(_ON_ONE_LINE)
            )

    def sweep_columns(self) -> Mapping[str, str]:
        return {f"program_{name}": f"program.{name}" for name in ("time_s", "wall_s", "mean_wall_s")}


def _most_network_time_s(run: WorkloadRun[ProgramRecord]) -> float:
    """The longest that the program can have waited for links: their times added up, as if no two ever overlapped."""
    if run.job.changes or not run.counters:  # a link that is down or slowed makes it wait without sending
        return math.inf
    rates_bps = [port.rate_bps for port in run.job.fabric.ports]
    return float((8 * run.counters.payload_bytes / rates_bps).sum())


def compare_times(times: Mapping[str, ProgramTimes]) -> Comparison:
    """A fabric whose links were mostly idle may be the fastest of all, so then none is ranked."""
    walls_s = {label: found.wall_s for label, found in times.items() if found.wall_s}
    if idle := [label for label in walls_s if times[label].time_s is None]:
        return Comparison(
            rank({}),
            f"No comparison: on {listed(idle)} the links were idle for most of the program's time. "
            "Have it send more, or slow the links with a higher scale.rate.",
        )
    ranking = rank({label: {0: found.time_s} for label, found in times.items() if found.time_s})
    if not ranking.fastest:
        return Comparison(ranking, _no_comparison(walls_s, fabrics=len(times)))
    if not (gaps := ranking.clear_gaps()):
        return Comparison(ranking, f"No clear difference between {listed(ranking.winners)}.")
    finding = f"The program ended soonest on {listed(ranking.leaders())}; {listed(gaps)}."
    return Comparison(ranking, finding + " Each fabric ran once, so repeat the run before trusting a small gap.")


def _no_comparison(walls_s: Mapping[str, float], fabrics: int) -> str:
    if not walls_s:
        return "No comparison: the program did not run to its end."
    ((label, wall_s),) = walls_s.items()
    if fabrics == 1:
        return f"The program took {format_time(wall_s)} on {label}; no other fabric ran."
    return f"No comparison: the program ran to its end only on {label}."


class ProgramReport(Report[ProgramMetrics]):
    shows_slowdown = False

    def title(self, view: WorkloadView[ProgramMetrics]) -> str:
        return "The program's times"

    def section(self, view: WorkloadView[ProgramMetrics]) -> Section:
        rows = [
            (
                label,
                f"{times.succeeded}/{times.ranks}",
                *map(time_cell, (times.wall_s, times.mean_wall_s, times.time_s)),
                view.against_fastest(label),
                view.verdicts[label],
            )
            for label, metrics in view.metrics.items()
            for times in [metrics.program]
        ]
        headings = ("Fabric", "Ranks done", "Slowest", "Mean", "At full rate", "vs fastest", "Verdict")
        note = (
            "What each rank printed is in its fabric's programs.csv. The verdict covers the network alone: "
            "the program's own CPU time is in these times too, and At full rate scales that down as well."
        )
        return Section(self.title(view), [TextTable(headings, rows)], _LEGEND, notes=[note])

"""The table of a `collective` run."""

from zcube.testbed.io.text_table import time_cell
from zcube.testbed.io.units import format_size
from zcube.traffic.workloads.base.report import COMPLETION_LEGEND, Report, Section, WorkloadView
from zcube.traffic.workloads.collective.analysis import CollectiveMetrics, CollectiveTimes
from zcube.traffic.workloads.collective.program_results import program_table, with_case


class CollectiveReport(Report[CollectiveMetrics]):
    shows_slowdown = False

    def section(self, view: WorkloadView[CollectiveMetrics]) -> Section:
        first = next(iter(view.metrics.values())).collective
        title = f"{first.operation.capitalize()} of {format_size(first.bytes)} on {first.ranks:,} GPUs"
        cells = {label: _cells(metrics.collective) for label, metrics in view.metrics.items()}
        return Section(with_case(title, view.case), [program_table(view, cells)], COMPLETION_LEGEND)


def _cells(times: CollectiveTimes) -> dict[str, str]:
    pxn = {"PXN": "on" if times.pxn else "off"} if times.operation == "all-to-all" else {}
    return pxn | {
        "Time": time_cell(times.time_s),
        "Algorithm bandwidth": _bandwidth(times.algorithm_bytes_per_s),
        "Bus bandwidth": _bandwidth(times.bus_bytes_per_s),
    }


def _bandwidth(bytes_per_s: float | None) -> str:
    return f"{format_size(bytes_per_s)}/s" if bytes_per_s else "–"

"""The numbers that a plug-in's workload has recorded. They are plain data, so its results open without it."""

from dataclasses import replace

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import significant
from zcube.traffic.workloads.base.analysis import Analysis, WorkloadRun
from zcube.traffic.workloads.base.report import Report, Section, WorkloadView


class Recorded(ResultModel):
    recorded: dict[str, float]


class RecordedAnalysis(Analysis[dict[str, float], Recorded]):
    metrics_type = Recorded

    def measure(self, run: WorkloadRun[dict[str, float]]) -> Recorded:
        return Recorded(recorded=run.record)


class RecordedReport(Report[Recorded]):
    def section(self, view: WorkloadView[Recorded]) -> Section:
        usual = super().section(view)
        names = list(dict.fromkeys(name for metrics in view.metrics.values() for name in metrics.recorded))
        rows = [
            (label, *(significant(metrics.recorded.get(name)) for name in names))
            for label, metrics in view.metrics.items()
        ]
        return replace(usual, tables=[*usual.tables, TextTable(("Fabric", *names), rows)]) if names else usual

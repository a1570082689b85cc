"""The report of the standard workloads: completion times, and slowdowns."""

from dataclasses import replace

from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import significant
from zcube.traffic.workloads.base.report import Report, Section, WorkloadView


class SlowdownReport(Report[None]):
    def section(self, view: WorkloadView[None]) -> Section:
        usual = super().section(view)
        rows = [
            (label, *(significant(value) for value in (overall.p50, overall.p95, overall.p99)))
            for label, statistics in view.statistics.items()
            if (overall := statistics.flow_slowdown)
        ]
        table = TextTable(("Fabric", "Slowdown P50", "P95", "P99"), rows)
        return replace(usual, tables=[*usual.tables, table]) if rows else usual

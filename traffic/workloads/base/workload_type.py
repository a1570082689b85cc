"""Everything that one type of workload brings, and the types by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from zcube.testbed.plugins.registry import Registry
from zcube.traffic.workloads.base.analysis import COMPLETION_COLUMNS, Analysis
from zcube.traffic.workloads.base.report import Report
from zcube.traffic.workloads.base.settings import WorkloadSettings


@dataclass(frozen=True)
class WorkloadType:
    settings: type[WorkloadSettings]
    analysis: Analysis[Any, Any] | None = None  # None if it records nothing beyond its transfers
    report: Report[Any] = field(default_factory=Report)
    usual_columns: Sequence[str] = COMPLETION_COLUMNS  # what a sweep plots, unless the analysis says

    @property
    def default_sweep_columns(self) -> Sequence[str]:
        return self.analysis.default_sweep_columns if self.analysis else self.usual_columns


WORKLOADS = Registry[WorkloadType]("workload")


def parse_workload(given: Any) -> WorkloadSettings:
    """Check a workload's block in a scenario."""
    return WORKLOADS.validate(given, lambda kind: kind.settings)

"""Everything that one type of workload brings."""

from dataclasses import dataclass, field
from typing import Any

from zcube.traffic.workloads.base.analysis import Analysis
from zcube.traffic.workloads.base.report import Report
from zcube.traffic.workloads.base.settings import WorkloadSettings


@dataclass(frozen=True)
class WorkloadType:
    settings: type[WorkloadSettings]
    analysis: Analysis[Any, Any] | None = None  # None if it records nothing beyond its transfers
    report: Report[Any] = field(default_factory=Report)

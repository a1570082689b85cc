"""Workload `moe`: one expert-parallel decode step of a Mixture-of-Experts model."""

from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.moe.analysis import MoeAnalysis
from zcube.traffic.workloads.moe.report import MoeReport
from zcube.traffic.workloads.moe.settings import Moe

WORKLOAD = WorkloadType(Moe, MoeAnalysis(), MoeReport())

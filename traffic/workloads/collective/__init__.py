"""Workload `collective`: all-reduce and the other collectives, as graphs of dependent transfers."""

from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.collective.analysis import CollectiveAnalysis
from zcube.traffic.workloads.collective.report import CollectiveReport
from zcube.traffic.workloads.collective.settings import Collective

WORKLOAD = WorkloadType(Collective, CollectiveAnalysis(), CollectiveReport())

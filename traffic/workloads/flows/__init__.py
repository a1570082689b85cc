"""Workload `flows`: the transfers that a file lists."""

from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.flows.settings import Flows

WORKLOAD = WorkloadType(Flows)

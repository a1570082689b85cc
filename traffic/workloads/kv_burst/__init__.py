"""Workload `kv-burst`: prefill GPUs send each request's KV cache to decode GPUs."""

from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.kv_burst.report import KvBurstReport
from zcube.traffic.workloads.kv_burst.settings import KvBurst

WORKLOAD = WorkloadType(KvBurst, report=KvBurstReport())

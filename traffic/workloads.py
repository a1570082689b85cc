"""The kinds of workload that a scenario may name."""

from traffic.flows import Flows
from traffic.kv_burst import KvBurst
from traffic.serving.settings import Serving
from traffic.workload_settings import WorkloadSettings

WORKLOADS: dict[str, type[WorkloadSettings]] = {"flows": Flows, "kv-burst": KvBurst, "serving": Serving}

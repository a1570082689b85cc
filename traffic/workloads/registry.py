"""The kinds of workload that a scenario may name."""

from zcube.traffic.workloads.base.settings import WorkloadSettings
from zcube.traffic.workloads.collective.settings import Collective
from zcube.traffic.workloads.flows.settings import Flows
from zcube.traffic.workloads.kv_burst.settings import KvBurst
from zcube.traffic.workloads.moe.settings import Moe
from zcube.traffic.workloads.serving.settings import Serving

WORKLOADS: dict[str, type[WorkloadSettings]] = {
    "flows": Flows,
    "kv-burst": KvBurst,
    "serving": Serving,
    "collective": Collective,
    "moe": Moe,
}

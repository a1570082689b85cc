"""The kinds of workload that a scenario may name."""

from traffic.collectives.settings import Collective
from traffic.flows import Flows
from traffic.kv_burst import KvBurst
from traffic.moe.settings import Moe
from traffic.serving.settings import Serving
from traffic.workload_settings import WorkloadSettings

WORKLOADS: dict[str, type[WorkloadSettings]] = {
    "flows": Flows,
    "kv-burst": KvBurst,
    "serving": Serving,
    "collective": Collective,
    "moe": Moe,
}

"""The types of workload that a scenario may name. A built-in one needs a line here, with its name in lower case."""

from pkgutil import resolve_name

from zcube.traffic.workloads.base.settings import WorkloadSettings
from zcube.traffic.workloads.base.workload_type import WORKLOADS as WORKLOADS
from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.base.workload_type import parse_workload as parse_workload

_LOCATIONS = {
    "flows": "zcube.traffic.workloads.flows:WORKLOAD",
    "kv-burst": "zcube.traffic.workloads.kv_burst:WORKLOAD",
    "serving": "zcube.traffic.workloads.serving:WORKLOAD",
    "collective": "zcube.traffic.workloads.collective:WORKLOAD",
    "moe": "zcube.traffic.workloads.moe:WORKLOAD",
    "program": "zcube.traffic.workloads.program:WORKLOAD",
    "random-flows": "zcube.traffic.workloads.synthetic:RANDOM_FLOWS",
    "permutation": "zcube.traffic.workloads.synthetic:PERMUTATION",
    "incast": "zcube.traffic.workloads.synthetic:INCAST",
    "all-to-all": "zcube.traffic.workloads.synthetic:ALL_TO_ALL",
}

WORKLOADS.update({name: resolve_name(location) for name, location in _LOCATIONS.items()})


def workload_type(name: str) -> WorkloadType:
    """Results may name a type that this installation lacks. They are then shown by their transfers alone."""
    return WORKLOADS.get(name) or WorkloadType(WorkloadSettings)  # type: ignore[type-abstract]

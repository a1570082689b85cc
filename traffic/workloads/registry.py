"""The types of workload that a scenario may name. A new one needs a line here, with its name in lower case."""

from pkgutil import resolve_name

from zcube.traffic.workloads.base.settings import WorkloadSettings
from zcube.traffic.workloads.base.workload_type import WorkloadType

_LOCATIONS = {
    "flows": "zcube.traffic.workloads.flows:WORKLOAD",
    "kv-burst": "zcube.traffic.workloads.kv_burst:WORKLOAD",
    "serving": "zcube.traffic.workloads.serving:WORKLOAD",
    "collective": "zcube.traffic.workloads.collective:WORKLOAD",
    "moe": "zcube.traffic.workloads.moe:WORKLOAD",
}

WORKLOADS: dict[str, WorkloadType] = {name: resolve_name(location) for name, location in _LOCATIONS.items()}


def settings_types() -> dict[str, type[WorkloadSettings]]:
    return {name: workload.settings for name, workload in WORKLOADS.items()}


def workload_type(name: str) -> WorkloadType:
    """Results may name a type that this installation lacks. They are then shown by their transfers alone."""
    return WORKLOADS.get(name) or WorkloadType(WorkloadSettings)  # type: ignore[type-abstract]

"""The fabric that a student gives as a spec, for the built-in labs in which they design one."""

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.fabric import Fabric


def given_fabric(spec: str, gpus: int, per_server: int, nic_gbps: int, settings: str) -> Fabric:
    """Refuses a fabric for another cluster. `settings` is the part of a spec that describes the student's own."""
    with located("Your fabric cannot be built"):
        fabric = build_fabric(spec)
    if (fabric.gpus, fabric.gpus_per_server, fabric.nic_bps) != (gpus, per_server, nic_gbps * 1e9):
        raise InputError(
            f"Your fabric has {fabric.gpus} GPUs, {fabric.gpus_per_server} in a server, and NICs of "
            f"{format_rate(fabric.nic_bps)}. That is not your cluster. Keep {settings} in the spec."
        )
    return fabric

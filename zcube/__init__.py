"""ZCube against rail-optimised fat-trees, on real Linux networking.

These names are the whole public interface. The other packages of this distribution are its internals.
"""

from zcube.api import claims, export, fabric, inspect, plan, prove, route, run, sweep, verify
from zcube.controllers.policies.choices.views import PathOption, RoutingRequest
from zcube.live.network import Network
from zcube.testbed.errors import InputError, MachineError, ZCubeError

__all__ = [
    "InputError",
    "MachineError",
    "Network",
    "PathOption",
    "RoutingRequest",
    "ZCubeError",
    "claims",
    "export",
    "fabric",
    "inspect",
    "plan",
    "prove",
    "route",
    "run",
    "sweep",
    "verify",
]

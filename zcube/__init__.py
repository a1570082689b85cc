"""ZCube against rail-optimised fat-trees, on real Linux networking.

These names are the whole public interface. The other packages of this distribution are its internals.
"""

from controllers.choices.views import PathOption, RoutingRequest
from scenarios.bench.network import Network
from testbed.errors import InputError, MachineError, ZCubeError
from zcube.api import claims, export, fabric, inspect, plan, prove, route, run, sweep, verify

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

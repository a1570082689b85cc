"""ZCube against rail-optimised fat-trees, on real Linux networking.

The names in `__all__` are the whole public interface. The packages inside this one are internal.

Each name is imported when it is first used, because pytest imports this package for its plug-in in every project.
No module of this package may have a public name: importing that module would replace the function or the class.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Candidate",
    "InputError",
    "MachineError",
    "Network",
    "PathOption",
    "Results",
    "RoutingRequest",
    "Topology",
    "Traffic",
    "ZCubeError",
    "capacity",
    "claims",
    "compare",
    "export",
    "fabric",
    "inspect",
    "load",
    "plan",
    "policy",
    "prove",
    "rerun",
    "route",
    "run",
    "scheduler",
    "search",
    "sweep",
    "topology",
    "validate",
    "verify",
    "workload",
]

# The public names that are not in zcube.api.
_MODULE_OF = {
    "Candidate": "zcube.traffic.workloads.base.candidate",
    "InputError": "zcube.testbed.errors",
    "MachineError": "zcube.testbed.errors",
    "Network": "zcube.live.network",
    "PathOption": "zcube.testbed.model.path_option",
    "Results": "zcube.results.frames",
    "RoutingRequest": "zcube.controllers.policies.choices.views",
    "Topology": "zcube.testbed.fabrics.builder",
    "Traffic": "zcube.traffic.workloads.scripted.traffic",
    "ZCubeError": "zcube.testbed.errors",
    "policy": "zcube.controllers.policies.registry",
    "scheduler": "zcube.traffic.workloads.base.schedulers",
    "topology": "zcube.testbed.fabrics",
    "workload": "zcube.traffic.workloads.scripted",
}

if TYPE_CHECKING:
    from zcube.api import (
        capacity,
        claims,
        compare,
        export,
        fabric,
        inspect,
        load,
        plan,
        prove,
        rerun,
        route,
        run,
        search,
        sweep,
        validate,
        verify,
    )
    from zcube.controllers.policies.choices.views import RoutingRequest
    from zcube.controllers.policies.registry import policy
    from zcube.live.network import Network
    from zcube.results.frames import Results
    from zcube.testbed.errors import InputError, MachineError, ZCubeError
    from zcube.testbed.fabrics import topology
    from zcube.testbed.fabrics.builder import Topology
    from zcube.testbed.model.path_option import PathOption
    from zcube.traffic.workloads.base.candidate import Candidate
    from zcube.traffic.workloads.base.schedulers import scheduler
    from zcube.traffic.workloads.scripted import workload
    from zcube.traffic.workloads.scripted.traffic import Traffic
else:
    # Type checkers do not see this function, so they still report a misspelt name.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'zcube' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF.get(name, "zcube.api")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

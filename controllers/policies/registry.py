"""The policies by name, and the fabrics that each can route."""

from typing import NamedTuple

from zcube.controllers.policies.choices.adaptive import adaptive
from zcube.controllers.policies.choices.hashing import hashing
from zcube.controllers.policies.choices.spray import spray
from zcube.controllers.policies.choices.static import static
from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.paths.base import Paths
from zcube.controllers.policies.paths.dimension_order import DimensionOrder
from zcube.controllers.policies.paths.equal_cost import EqualCost
from zcube.controllers.policies.paths.shortest import Shortest
from zcube.controllers.policies.paths.two_switch import AnyCable, FixedCable
from zcube.controllers.policies.paths.up_down import UpDown
from zcube.controllers.policies.policy import Choice, Policy
from zcube.testbed.errors import InputError, suggest
from zcube.testbed.model.fabric import Fabric, Routing
from zcube.testbed.model.router import PerPacket


class _Definition(NamedTuple):
    choice: Choice
    collisions: str  # why queue pairs meet on a link under this policy, for reports
    paths: type[Paths] | None = None  # None means every path that the fabric has
    only_for: Routing | None = None  # None means any fabric
    per_packet: PerPacket | None = None

    def fits(self, fabric: Fabric) -> bool:
        return self.only_for in (None, fabric.routing)


class _Defaults(NamedTuple):
    policy: str
    every_path: type[Paths]


_FIXED = "the fixed paths of several transfers share a link, and cannot go round"

POLICIES = {
    "two-path": _Definition(hashing, _FIXED, FixedCable, Routing.TWO_SWITCH),
    "shortest": _Definition(hashing, _FIXED, Shortest, Routing.TWO_SWITCH),
    "dimension-order": _Definition(spray, _FIXED, DimensionOrder, Routing.DIMENSION_ORDER),
    "ecmp": _Definition(hashing, "ECMP drew the same link for several queue pairs"),
    "spray": _Definition(
        spray, "even slices over every path added up to more than a link carries", per_packet="in-turn"
    ),
    "adaptive": _Definition(
        adaptive, "even the least loaded path was in use when a transfer started", per_packet="shortest-queue"
    ),
    "static": _Definition(static, _FIXED),
}

_DEFAULTS = {
    Routing.EQUAL_COST: _Defaults("ecmp", EqualCost),
    Routing.UP_DOWN: _Defaults("ecmp", UpDown),
    Routing.TWO_SWITCH: _Defaults("two-path", AnyCable),
    Routing.DIMENSION_ORDER: _Defaults("dimension-order", DimensionOrder),
}


def default_policy(fabric: Fabric) -> str:
    return _DEFAULTS[fabric.routing].policy


def known_policy(name: str) -> str:
    if ".py" in name.lower() or ":" in name:
        raise InputError(f"'{name}' looks like code, which only `zcube run --policy FILE.py:FUNCTION` may name")
    if name.lower() not in POLICIES:
        raise InputError(f"unknown policy '{name}'; {suggest(name, POLICIES)}")
    return name.lower()


def make_policy(fabric: Fabric, which: str | UserChoice | None = None) -> Policy:
    """Set up a policy on a fabric. `which` is a policy's name, a user's function, or None for the default."""
    every_path = _DEFAULTS[fabric.routing].every_path
    if isinstance(which, UserChoice):
        collisions = f"{which.name} chose the same link for several queue pairs"
        return Policy(f"user:{which.name}", collisions, every_path(fabric), which)
    name = known_policy(default_policy(fabric) if which is None else which)
    definition = POLICIES[name]
    if not definition.fits(fabric):
        fitting = ", ".join(other for other in POLICIES if POLICIES[other].fits(fabric))
        raise InputError(f"the policy {name} does not route a {fabric.kind}; choose from {fitting}")
    paths = definition.paths or every_path
    return Policy(name, definition.collisions, paths(fabric), definition.choice, per_packet=definition.per_packet)

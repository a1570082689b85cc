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
from zcube.testbed.model.fabric import Fabric


class _Kind(NamedTuple):
    paths: type[Paths] | None  # or else it uses every path that the fabric has
    choice: Choice
    collisions: str
    only_for: tuple[str, ...] = ()  # kinds of fabric


_FIXED = "the fixed paths of several transfers share a link, and cannot go round"

POLICIES = {
    "two-path": _Kind(FixedCable, hashing, _FIXED, ("zcube",)),
    "shortest": _Kind(Shortest, hashing, _FIXED, ("zcube",)),
    "dimension-order": _Kind(DimensionOrder, spray, _FIXED, ("torus", "full-mesh")),
    "ecmp": _Kind(None, hashing, "ECMP drew the same link for several queue pairs"),
    "spray": _Kind(None, spray, "even slices over every path added up to more than a link carries"),
    "adaptive": _Kind(None, adaptive, "even the least loaded path was in use when a transfer started"),
    "static": _Kind(None, static, _FIXED),
}


def default_policy(fabric: Fabric) -> str:
    return "two-path" if fabric.kind == "zcube" else "dimension-order" if fabric.dims else "ecmp"


def known_policy(name: str) -> str:
    if ".py" in name.lower() or ":" in name:
        raise InputError(f"'{name}' looks like code, which only `zcube run --policy FILE.py:FUNCTION` may name")
    if name.lower() not in POLICIES:
        raise InputError(f"unknown policy '{name}'; {suggest(name, POLICIES)}")
    return name.lower()


def make_policy(fabric: Fabric, which: str | UserChoice | None = None) -> Policy:
    if isinstance(which, UserChoice):
        collisions = f"{which.name} chose the same link for several queue pairs"
        return Policy(f"user:{which.name}", collisions, _every_path(fabric), which)
    name = known_policy(default_policy(fabric) if which is None else which)
    paths, choice, collisions, only_for = POLICIES[name]
    if only_for and fabric.kind not in only_for:
        fitting = ", ".join(
            other for other, kind in POLICIES.items() if fabric.kind in (kind.only_for or [fabric.kind])
        )
        raise InputError(f"the policy {name} does not route a {fabric.kind}; choose from {fitting}")
    return Policy(name, collisions, (paths or _every_path)(fabric), choice)


def _every_path(fabric: Fabric) -> Paths:
    if fabric.kind == "zcube":
        return AnyCable(fabric)
    if fabric.dims:
        return DimensionOrder(fabric)
    two_tiers = fabric.kind not in ("custom", "recursive-zcube") and fabric.switches[-1].role != "core"
    return UpDown(fabric) if two_tiers else EqualCost(fabric)

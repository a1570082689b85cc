"""The policies by name, and the fabrics that each can route."""

from typing import NamedTuple

from controllers.choices.adaptive import adaptive
from controllers.choices.hashing import hashing
from controllers.choices.spray import spray
from controllers.choices.user import UserChoice
from controllers.paths.base import Paths
from controllers.paths.shortest import Shortest
from controllers.paths.two_switch import AnyCable, FixedCable
from controllers.paths.up_down import UpDown
from controllers.policy import Choice, Policy
from testbed.errors import InputError, suggest
from testbed.fabric import Fabric


class _Kind(NamedTuple):
    paths: dict[str, type[Paths]]  # by type of fabric
    choice: Choice
    collisions: str


_EVERY_PATH: dict[str, type[Paths]] = {"zcube": AnyCable, "roft": UpDown}
_FIXED = "the fixed paths of several transfers share a link, and cannot go round"

POLICIES = {
    "two-path": _Kind({"zcube": FixedCable}, hashing, _FIXED),
    "shortest": _Kind({"zcube": Shortest}, hashing, _FIXED),
    "ecmp": _Kind(_EVERY_PATH, hashing, "ECMP drew the same link for several queue pairs"),
    "spray": _Kind(_EVERY_PATH, spray, "even slices over every path added up to more than a link carries"),
    "adaptive": _Kind(_EVERY_PATH, adaptive, "even the least loaded path was in use when a transfer started"),
}
DEFAULT_POLICIES = {"zcube": "two-path", "roft": "ecmp"}


def known_policy(name: str) -> str:
    if ".py" in name.lower() or ":" in name:
        raise InputError(f"'{name}' looks like code, which only `zcube run --policy FILE.py:FUNCTION` may name")
    if name.lower() not in POLICIES:
        raise InputError(f"unknown policy '{name}'; {suggest(name, POLICIES)}")
    return name.lower()


def make_policy(fabric: Fabric, which: str | UserChoice | None = None) -> Policy:
    if isinstance(which, UserChoice):
        collisions = f"{which.name} chose the same link for several queue pairs"
        return Policy(f"user:{which.name}", collisions, _EVERY_PATH[fabric.kind](fabric), which)
    name = known_policy(DEFAULT_POLICIES[fabric.kind] if which is None else which)
    paths, choice, collisions = POLICIES[name]
    if fabric.kind not in paths:
        fitting = ", ".join(other for other, kind in POLICIES.items() if fabric.kind in kind.paths)
        raise InputError(f"the policy {name} does not route a {fabric.kind}; choose from {fitting}")
    return Policy(name, collisions, paths[fabric.kind](fabric), choice)

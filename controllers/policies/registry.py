"""The policies by name, the fabrics that each can route, and the decorator that adds one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from zcube.controllers.policies.choices.adaptive import adaptive
from zcube.controllers.policies.choices.detour import detour
from zcube.controllers.policies.choices.hashing import hashing
from zcube.controllers.policies.choices.spray import spray
from zcube.controllers.policies.choices.static import static
from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.paths.base import Paths
from zcube.controllers.policies.paths.dimension_order import DimensionOrder
from zcube.controllers.policies.paths.equal_cost import EqualCost
from zcube.controllers.policies.paths.longer import WithLongerPaths
from zcube.controllers.policies.paths.shortest import Shortest
from zcube.controllers.policies.paths.two_switch import AnyCable, FixedCable
from zcube.controllers.policies.paths.up_down import UpDown
from zcube.controllers.policies.policy import Choice, Policy
from zcube.testbed.errors import InputError
from zcube.testbed.model.fabric import Fabric, Routing
from zcube.testbed.model.router import PerPacket
from zcube.testbed.plugins.functions import AnyFunction, Function
from zcube.testbed.plugins.registry import FileFunction, Registry, given_files, run_file

T = TypeVar("T", bound=AnyFunction)

USER_PREFIX = "user:"  # before the name of a function that was given with --policy
MAX_EXTRA_HOPS = 8


class _Definition(NamedTuple):
    choice: Choice | Function  # the second is shown a RoutingRequest
    collisions: str  # why queue pairs meet on a link under this policy, for reports
    paths: type[Paths] | None = None  # None means every path that the fabric has
    only_for: Routing | None = None  # None means any fabric
    per_packet: PerPacket | None = None
    extra_hops: int = 0
    avoid_cycles: bool = False

    def fits(self, fabric: Fabric) -> bool:
        return self.only_for in (None, fabric.routing)


class _Defaults(NamedTuple):
    policy: str
    every_path: type[Paths]


_FIXED = "the fixed paths of several transfers share a link, and cannot go round"

POLICIES = Registry[_Definition]("policy")


def policy(name: str, *, extra_hops: int = 0, avoid_cycles: bool = False) -> Callable[[T], T]:
    """Return a decorator that adds a function as the routing policy `name`.

    The function takes a `zcube.RoutingRequest`. It returns one of the request's paths, a list of them, or a dict from
    paths to weights. With `extra_hops`, from 0 to 8, the request also has paths that cross up to that many more
    switches. `avoid_cycles` keeps only the longer paths that cannot form a cycle of buffers, which PFC could deadlock.
    """
    name = POLICIES.checked_name(name)
    if extra_hops not in range(MAX_EXTRA_HOPS + 1):
        raise InputError(f"extra_hops is {extra_hops!r}; it must be a whole number from 0 to {MAX_EXTRA_HOPS}")

    def register(decorated: T) -> T:
        make = partial(_from_function, name, extra_hops, avoid_cycles)
        POLICIES.register(name, decorated, make, extra_hops=extra_hops, avoid_cycles=avoid_cycles)
        return decorated

    return register


def _from_function(name: str, extra_hops: int, avoid_cycles: bool, _: AnyFunction, function: Function) -> _Definition:
    return _Definition(function, _chose_same_link(name), extra_hops=extra_hops, avoid_cycles=avoid_cycles)


def _chose_same_link(name: str) -> str:
    return f"{name} chose the same link for several queue pairs"


POLICIES.update(
    {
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
)
policy("detour", extra_hops=1, avoid_cycles=True)(detour)

_DEFAULTS = {
    Routing.EQUAL_COST: _Defaults("ecmp", EqualCost),
    Routing.UP_DOWN: _Defaults("ecmp", UpDown),
    Routing.TWO_SWITCH: _Defaults("two-path", AnyCable),
    Routing.DIMENSION_ORDER: _Defaults("dimension-order", DimensionOrder),
}


def default_policy(fabric: Fabric) -> str:
    return _DEFAULTS[fabric.routing].policy


def known_policy(name: str) -> str:
    """Whether a user's function exists is checked only when it is needed."""
    if name.startswith(USER_PREFIX):
        return name
    if ".py" in name.lower() or ":" in name:
        raise InputError(f"'{name}' looks like code, which only `zcube run --policy FILE.py:FUNCTION` may name")
    return POLICIES.known(name)


def users_function(name: str) -> UserChoice:
    """The function that the policy `user:NAME` stands for, from the one plug-in's file that has it."""
    name = name.removeprefix(USER_PREFIX)
    files = [file for file in given_files() if name in run_file(file)[0]]
    if len(files) != 1:
        raise InputError(
            f"this fabric is routed by your own function {name}, and a scenario never runs code; "
            f"give --policy LABEL=FILE.py:{name}. A results folder keeps that file in plugins/"
        )
    return UserChoice(name, FileFunction(files[0], name))


def make_policy(fabric: Fabric, which: str | UserChoice | None = None) -> Policy:
    """Set up a policy on a fabric. `which` is a policy's name, a user's function, or None for the default."""
    every_path = _DEFAULTS[fabric.routing].every_path
    if isinstance(which, str) and which.startswith(USER_PREFIX):
        which = users_function(which)
    if isinstance(which, UserChoice):
        return Policy(USER_PREFIX + which.name, _chose_same_link(which.name), every_path(fabric), which)
    name = known_policy(default_policy(fabric) if which is None else which)
    definition = POLICIES[name]
    if not definition.fits(fabric):
        fitting = ", ".join(other for other in POLICIES if POLICIES[other].fits(fabric))
        raise InputError(f"the policy {name} does not route a {fabric.kind}; choose from {fitting}")
    paths = (definition.paths or every_path)(fabric)
    if definition.extra_hops:
        paths = WithLongerPaths(paths, definition.extra_hops, definition.avoid_cycles)
    choice = UserChoice(name, definition.choice) if isinstance(definition.choice, Function) else definition.choice
    return Policy(name, definition.collisions, paths, choice, per_packet=definition.per_packet)

"""A routing policy: a set of paths, without those that have failed, and a way to choose among them."""

import copy
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from zcube.controllers.policies.paths.base import Paths
from zcube.controllers.policies.paths.detours import Detours
from zcube.testbed.model.fabric import Fabric, cable_of, peer
from zcube.testbed.model.load import Load
from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.router import Chosen, Demand, PerPacket, Router
from zcube.testbed.model.routing import DETOUR, Route

Choice = Callable[[Router, Demand, Load], Chosen]


@dataclass(frozen=True)
class Policy:
    """The `Router` of every engine."""

    name: str
    collisions: str
    paths: Paths
    choice: Choice
    down: frozenset[int] = frozenset()
    per_packet: PerPacket | None = None

    @property
    def fabric(self) -> Fabric:
        return self.paths.fabric

    @property
    def lanes(self) -> int:
        return self.paths.lanes

    @cached_property
    def detours(self) -> Detours:
        return Detours(self.fabric, self.down)

    def fresh(self) -> "Policy":
        return replace(self, choice=copy.copy(self.choice))

    def without(self, cables: frozenset[int]) -> "Policy":
        return replace(self, down=cables)

    def choose(self, demand: Demand, load: Load) -> Chosen:
        return self.choice(self, demand, load)

    def candidates(self, src: int, dst: int) -> list[Route]:
        """The paths that still work. Two NIC ports with no path left between them get a detour that is not longer.

        Longer detours are a last resort: they take capacity from others, and can close a cycle of buffers.
        """
        planned = self.paths.between(src, dst)
        if not self.down:
            return planned
        routes = [route for route in planned if self._intact(route)]
        joined = {_ends(route) for route in routes}
        for ends, length in {_ends(route): len(route.ports) for route in planned}.items():
            if ends not in joined and (detour := self.detours.route(*ends)) and len(detour.ports) <= length:
                routes.append(detour)
        return sorted(routes, key=lambda route: route.ports[0]) or self._last_resort(src, dst)

    def options(self, src: int, dst: int, load: Load) -> dict[PathOption, Route]:
        return {load.path_option(route, self.paths.is_longer(route)): route for route in self.candidates(src, dst)}

    def carries(self, route: Route) -> bool:
        if route.lane != DETOUR:
            return self._intact(route)
        return route in self.candidates(self.fabric.ports[route.ports[0]].node, self.fabric.far_node(route.ports[-1]))

    def draw(self, src: int, dst: int, queue_pairs: int, key: str) -> Sequence[Route]:
        """Draw a route for each queue pair. They use the sender's ports in turn, and the rest of a route is random.

        A failure changes only the draws that it breaks, and these keep their sending port if they can.
        """
        paths = self.paths
        if not self.down and (fixed := paths.fixed_routes(src, dst)) and queue_pairs % len(fixed) == 0:
            return fixed * (queue_pairs // len(fixed))  # seeding a generator would take longer than all the rest
        rng, exits = random.Random(key), paths.exits(src, dst)
        first = rng.randrange(len(exits)) if queue_pairs % len(exits) else 0
        turns = (exits * (queue_pairs // len(exits) + 2))[first : first + queue_pairs]
        routes = [paths.route(port, dst, rng.choice(ways)) for port, ways in turns]
        if self.down and (broken := [pair for pair, route in enumerate(routes) if not self._intact(route)]):
            left = self.candidates(src, dst)
            for pair in broken:
                routes[pair] = rng.choice([route for route in left if route.ports[0] == routes[pair].ports[0]] or left)
        return routes

    def _intact(self, route: Route) -> bool:
        return self.down.isdisjoint(map(cable_of, (*route.ports, *self.paths.acknowledgements(route))))

    def _last_resort(self, src: int, dst: int) -> list[Route]:
        nics, sender = self.fabric.ports_of, self.fabric.sender(src, dst)
        outs = () if sender is None else nics[sender]
        routes = [route for out in outs for entry in nics[dst] if (route := self.detours.route(out, peer(entry)))]
        return [route for route in routes if len(route.ports) == min(len(other.ports) for other in routes)]


def _ends(route: Route) -> tuple[int, int]:
    return route.ports[0], route.ports[-1]

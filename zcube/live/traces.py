"""Describes where one real packet went."""

import itertools
from typing import Any

from zcube.testbed.emulation.addresses import route_ends
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.routing import Route
from zcube.traffic.sockets.probe import MAX_SIGHTINGS, trace


def trace_route(emulator: Emulator, route: Route, timeout_s: float) -> dict[str, Any]:
    """Send a packet with the route's addresses. docs/shell.md lists the keys."""
    fabric, seen = emulator.fabric, trace(emulator, route, timeout_s)
    chain = _one_copy(fabric, seen.ports, fabric.far_node(route.ports[-1]))
    return {
        "path": Route(chain).nodes(fabric) if chain else route.nodes(fabric)[:1],
        "ports": list(map(fabric.port_name, chain)),
        "copied": len(chain) < len(seen.ports),
        "delivered": seen.delivered,
        "looped": len(seen.ports) >= MAX_SIGHTINGS or len(set(seen.ports)) < len(seen.ports),
        "planned": route.nodes(fabric),
        "as_planned": seen.ports == route.ports,
        "address": route_ends(fabric, route)[1],
    }


def _one_copy(fabric: Fabric, ports: tuple[int, ...], dst: int) -> tuple[int, ...]:
    """The ports of one copy of a flooded packet: the first to arrive, or else the last that was seen."""
    if all(fabric.far_node(a) == fabric.ports[b].node for a, b in itertools.pairwise(ports)):
        return ports
    chain = [next((port for port in ports if fabric.far_node(port) == dst), ports[-1])]
    while earlier := [
        port for port in ports[: ports.index(chain[0])] if fabric.far_node(port) == fabric.ports[chain[0]].node
    ]:
        chain.insert(0, earlier[0])
    return tuple(chain)

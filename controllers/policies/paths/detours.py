"""Shortest paths over the cables that still work, in a lane of their own.

Every hop brings a frame one switch nearer to its GPU, so a detour cannot loop. GPUs never forward.
"""

from collections import defaultdict

from zcube.testbed.model.fabric import Fabric, cable_of, peer
from zcube.testbed.model.routing import DETOUR, Route


class Detours:
    def __init__(self, fabric: Fabric, down: frozenset[int]) -> None:
        self._fabric = fabric
        self._down = down
        self._towards: dict[int, dict[int, list[int]]] = {}

    def exits(self, last_hop: int) -> dict[int, int]:
        """For each switch that can reach a port to a GPU, the port by which it does."""
        if cable_of(last_hop) in self._down:
            return {}
        return {switch: self._exit(switch, last_hop) for switch in self._nearer(self._fabric.ports[last_hop].node)}

    def route(self, first: int, last_hop: int) -> Route | None:
        fabric = self._fabric
        reachable = self._nearer(fabric.ports[last_hop].node)
        if cable_of(first) in self._down or cable_of(last_hop) in self._down or fabric.far_node(first) not in reachable:
            return None
        ports = [first]
        while ports[-1] != last_hop:
            ports.append(self._exit(fabric.far_node(ports[-1]), last_hop))
        return Route(tuple(ports), DETOUR)

    def cut_off(self) -> list[int]:
        """The GPUs outside the largest part of the fabric that still hangs together."""
        fabric = self._fabric

        def gpus_on(switches: dict[int, list[int]]) -> set[int]:
            ports = (port for switch in switches for port in self._live_ports(switch))
            return {fabric.far_node(port) for port in ports if fabric.tier(port) == "last-hop"}

        largest: dict[int, set[int]] = defaultdict(set)  # by plane or rail
        unseen = set(fabric.leaves)
        while unseen:
            part, island = self._nearer(min(unseen)), fabric.islands[min(unseen)]
            largest[island] = max(largest[island], gpus_on(part), key=len)
            unseen -= part.keys()
        return sorted(set(range(fabric.gpus)).difference(*largest.values()))

    def _exit(self, switch: int, last_hop: int) -> int:
        target, place, _ = self._fabric.ports[last_hop]
        ports = self._nearer(target)[switch]
        return ports[place % len(ports)] if ports else last_hop

    def _nearer(self, target: int) -> dict[int, list[int]]:
        """Each switch that can reach the target, with its ports that lead one hop nearer."""
        if target not in self._towards:
            found: dict[int, list[int]] = {target: []}
            ring = [target]
            while ring:
                next_ring: dict[int, list[int]] = defaultdict(list)
                for port in (port for switch in ring for port in self._live_ports(switch)):
                    far = self._fabric.far_node(port)
                    if far >= self._fabric.gpus and far not in found:
                        next_ring[far].append(peer(port))
                found |= next_ring
                ring = list(next_ring)
            self._towards[target] = found
        return self._towards[target]

    def _live_ports(self, switch: int) -> list[int]:
        return [port for port in self._fabric.ports_of[switch] if cable_of(port) not in self._down]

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
        """For each switch that can reach `last_hop`, a port that leads into a GPU, the port that it forwards by."""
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
        """The GPUs that are outside the largest part of the fabric that is still connected."""
        import networkx

        fabric = self._fabric
        largest: dict[int, set[int]] = defaultdict(set)  # the GPUs of the largest part of each plane or rail
        for switches in sorted(networkx.connected_components(fabric.switch_graph(self._down)), key=min):
            ports = (port for switch in switches for port in self._live_ports(switch))
            gpus = {fabric.far_node(port) for port in ports if fabric.tier(port) == "last-hop"}
            island = fabric.islands[min(switches)]
            largest[island] = max(largest[island], gpus, key=len)
        return sorted(set(range(fabric.gpus)).difference(*largest.values()))

    def _exit(self, switch: int, last_hop: int) -> int:
        target, place, _ = self._fabric.ports[last_hop]
        ports = self._nearer(target)[switch]
        return ports[place % len(ports)] if ports else last_hop

    def _nearer(self, target: int) -> dict[int, list[int]]:
        """Each switch that can reach the target, with its ports that lead one hop nearer.

        This search is written out because the order in which it finds ports decides which detour is taken.
        It also runs for every leaf while traffic waits for new rules, when there is no time to import networkx.
        """
        if target not in self._towards:
            found: dict[int, list[int]] = {target: []}
            frontier = [target]
            while frontier:
                next_frontier: dict[int, list[int]] = defaultdict(list)
                for port in (port for switch in frontier for port in self._live_ports(switch)):
                    far = self._fabric.far_node(port)
                    if far >= self._fabric.gpus and far not in found:
                        next_frontier[far].append(peer(port))
                found |= next_frontier
                frontier = list(next_frontier)
            self._towards[target] = found
        return self._towards[target]

    def _live_ports(self, switch: int) -> list[int]:
        return [port for port in self._fabric.ports_of[switch] if cable_of(port) not in self._down]

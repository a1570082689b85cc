"""A fabric: the frozen graph from which the emulator, the rules, the model and the pictures derive.

Nodes are numbered, GPUs first. Ports are numbered too, across the whole fabric: ports `2i` and `2i + 1`
are the two ends of cable `i`. A port stands for the direction that leaves it, so it has one queue.

Only switches forward. In a switchless fabric each GPU has one on its own package, its router: switch `i` is part of
GPU `i`, and link `i` joins the two. Neither is bought or cabled.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from zcube.testbed.errors import InputError

if TYPE_CHECKING:
    import networkx

Tier = Literal["nic", "fabric", "last-hop"]

MAX_NIC_PORTS = 8


class Routing(Enum):
    """How paths are found in a fabric. Only `EQUAL_COST` is right on any graph; the others rely on the wiring."""

    EQUAL_COST = auto()  # search the graph for its shortest paths
    UP_DOWN = auto()  # leaves and spines, where the same uplink of every leaf ends at the same spine
    TWO_SWITCH = auto()  # a ZCube of two levels, where every odd switch is cabled to every even one
    DIMENSION_ORDER = auto()  # a switchless grid, whose sizes are `Fabric.dims`


class Switch(NamedTuple):
    name: str
    role: str


class Host(NamedTuple):
    """A host of a Mininet topology, which stands in a GPU's place."""

    name: str
    address: str = ""  # such as 10.0.1.1/24; all hosts have one, or all have the emulator's usual addresses
    mac: str = ""
    default_route: str = ""  # such as "via 10.0.1.254"

    @property
    def ip(self) -> str:
        return self.address.partition("/")[0]


class Port(NamedTuple):
    node: int
    number: int  # on its node: from 0 on a GPU, from 1 on a switch
    rate_bps: float


def peer(port: int) -> int:
    """The port at the other end of the cable."""
    return port ^ 1


def cable_of(port: int) -> int:
    return port // 2


def parse_gpu(name: object, gpus: int) -> int:
    """The index of a GPU written as `g3` or `3`."""
    match = re.fullmatch(r"(?:g|gpu)?(\d{1,9})(?:\.0+)?", str(name).strip(), re.IGNORECASE)
    if not match or int(match[1]) >= gpus:
        raise InputError(f"there is no GPU {str(name)!r:.40}; the cluster has g0 to g{gpus - 1}")
    return int(match[1])


@dataclass(frozen=True)
class Fabric:
    kind: str
    gpus: int
    gpus_per_server: int
    nic_bps: float
    switches: tuple[Switch, ...]
    ports: tuple[Port, ...]
    switch_bps: float | None = None  # the capacity of its switches, if the user chose them
    own_names: tuple[str, ...] = ()  # by node and by port, what a user's file calls them
    own_ports: tuple[str, ...] = ()
    switchless: bool = False
    dims: tuple[int, ...] = ()  # of a torus or mesh; the first changes fastest with a GPU's index
    wraps_around: bool = False  # in a torus each line of GPUs is a ring; in a mesh all GPUs of a line are cabled
    routing: Routing = Routing.EQUAL_COST
    users_wiring: bool = False  # from a file or a plug-in, so nothing may be assumed of its shape
    hosts: tuple[Host, ...] = ()  # these two only if it is a Mininet topology
    datapath_ids: tuple[int, ...] = ()
    nic_addresses: tuple[tuple[str, ...], ...] = ()  # by GPU and NIC port, if a user chose them for a live fabric

    @property
    def has_own_addresses(self) -> bool:
        return bool(self.hosts and self.hosts[0].address)

    def datapath_id(self, switch: int) -> int:
        return self.datapath_ids[switch - self.gpus] if self.datapath_ids else switch

    @property
    def links(self) -> int:
        return len(self.ports) // 2

    @property
    def switch_nodes(self) -> range:
        return range(self.gpus, self.gpus + len(self.switches))

    @property
    def boxed_switches(self) -> range:
        """The switches that are bought and put in racks. A switchless fabric's routers are not."""
        return range(0) if self.switchless else self.switch_nodes

    @property
    def cabled_ports(self) -> range:
        """The first end of each link that is a real cable."""
        first = 2 * self.gpus if self.switchless else 0
        return range(first, len(self.ports), 2)

    def gpu_of(self, node: int) -> int | None:
        """The GPU that a node is, or is part of."""
        return node % self.gpus if node < self.gpus or self.switchless else None

    def along(self, gpu: int, dim: int, steps: int) -> int:
        """The GPU that is `steps` places further along one dimension of a grid, wrapping around at the end."""
        stride, size = math.prod(self.dims[:dim]), self.dims[dim]
        place = gpu // stride % size
        return gpu + ((place + steps) % size - place) * stride

    def shown_end(self, port: int) -> tuple[int, int]:
        """A cabled port's node and number as users see them: a router's port is shown as a port of its GPU."""
        node, number, _ = self.ports[port]
        return (node - self.gpus, number - 2) if self.switchless and node >= self.gpus else (node, number)

    def switch_graph(self, down: frozenset[int] = frozenset()) -> "networkx.Graph":
        """Build the graph of the switches and the cables between them, leaving out the cables that are `down`."""
        import networkx

        graph = networkx.Graph()
        graph.add_nodes_from(self.switch_nodes)
        cables = enumerate(zip(self.ports[::2], self.ports[1::2], strict=True))
        graph.add_edges_from(
            (a.node, b.node) for cable, (a, b) in cables if min(a.node, b.node) >= self.gpus and cable not in down
        )
        return graph

    @cached_property
    def tiers(self) -> tuple[tuple[int, ...], ...]:
        """The switches, grouped by their distance from the nearest GPU. The leaves come first."""
        import networkx

        return tuple(tuple(sorted(tier)) for tier in networkx.bfs_layers(self.switch_graph(), list(self.leaves)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        gpus = [host.name for host in self.hosts] or [f"g{gpu}" for gpu in range(self.gpus)]
        return (*gpus, *(switch.name for switch in self.switches))

    @cached_property
    def ports_of(self) -> tuple[tuple[int, ...], ...]:
        """Each node's ports, in the order of their numbers."""
        owned: list[list[int]] = [[] for _ in self.names]
        for index, port in enumerate(self.ports):
            owned[port.node].append(index)
        return tuple(tuple(sorted(ports, key=lambda index: self.ports[index].number)) for ports in owned)

    @cached_property
    def far_nodes(self) -> tuple[int, ...]:
        """By port, the node at the other end of its cable."""
        return tuple(map(self.far_node, range(len(self.ports))))

    @cached_property
    def leaves(self) -> tuple[int, ...]:
        """The switches that GPUs plug into."""
        return tuple(sorted({self.far_node(port) for ports in self.ports_of[: self.gpus] for port in ports}))

    @cached_property
    def islands(self) -> dict[int, int]:
        """Each switch's island: the switches that it can reach, named by the lowest node number among them.

        GPUs never forward, so separate planes and rails are separate islands.
        """
        islands: dict[int, int] = {}  # networkx would take a tenth of an emulated fabric's build just to load
        for first in self.switch_nodes:
            reached = [first]
            while reached:
                if (switch := reached.pop()) not in islands and switch >= self.gpus:
                    islands[switch] = first
                    reached += (self.far_nodes[port] for port in self.ports_of[switch])
        return islands

    @cached_property
    def gpu_islands(self) -> tuple[frozenset[int], ...]:
        nics = self.ports_of[: self.gpus]
        return tuple(frozenset(self.islands[self.far_node(port)] for port in ports) for ports in nics)

    def last_hops(self, switch: int, gpu: int) -> list[int]:
        """The switch ports that lead into a GPU, as far as this switch can reach them."""
        islands = self.islands
        return [peer(port) for port in self.ports_of[gpu] if islands[self.far_node(port)] == islands[switch]]

    def sender(self, src: int, dst: int) -> int | None:
        """The GPU whose NIC a transfer leaves by, or None if no GPU of the source's server has a path.

        It is `src` if that has a path. Otherwise it is another GPU of its server, if possible of the rank of `dst`.
        """
        islands, size = self.gpu_islands, self.gpus_per_server
        if not islands[src].isdisjoint(islands[dst]):
            return src
        server = range(src - src % size, min(self.gpus, src - src % size + size))
        mates = sorted(server, key=lambda gpu: (gpu - dst) % size)
        return next((gpu for gpu in mates if not islands[gpu].isdisjoint(islands[dst])), None)

    def own_name(self, node: int) -> str:
        """The name that the user's file gives a node, or our name if the fabric is not from a file."""
        return (self.own_names or self.names)[node]

    def role(self, switch: int) -> str:
        return self.switches[switch - self.gpus].role

    def far_node(self, port: int) -> int:
        return self.ports[peer(port)].node

    def same_server(self, a: int, b: int) -> bool:
        return a // self.gpus_per_server == b // self.gpus_per_server

    def tier(self, port: int) -> Tier:
        """Whether a port leads out of a GPU, between switches, or into a GPU."""
        if self.ports[port].node < self.gpus:
            return "nic"
        return "last-hop" if self.far_node(port) < self.gpus else "fabric"

    def port_name(self, port: int) -> str:
        """The port's name, which is also its interface's name in the emulated fabric."""
        node, number, _ = self.ports[port]
        return f"{self.names[node]}-eth{number}"

    def link_name(self, port: int) -> str:
        return f"{self.names[self.ports[port].node]} → {self.names[self.far_node(port)]}"

    def capacity_bps(self, node: int) -> float:
        return sum(self.ports[port].rate_bps for port in self.ports_of[node])


class Wiring:
    """Builds a fabric cable by cable, giving each end the next free port of its node."""

    def __init__(self, gpus: int) -> None:
        self._gpus = gpus
        self._switches: list[Switch] = []
        self._ports: list[Port] = []
        self._next_port = [0] * gpus
        self._named: Counter[str] = Counter()

    def switch(self, name: str, role: str) -> int:
        self._switches.append(Switch(name, role))
        self._next_port.append(1)
        return len(self._next_port) - 1

    def switches(self, prefix: str, count: int, role: str | None = None) -> list[int]:
        """Add switches and return their nodes. Their numbers continue from the last switch with this prefix."""
        first = self._named[prefix] + 1
        self._named[prefix] += count
        return [self.switch(f"{prefix}{number}", role or prefix) for number in range(first, first + count)]

    def connect(self, a: int, b: int, rate_bps: float, cables: int = 1) -> None:
        for node in (a, b) * cables:
            self._ports.append(Port(node, self._next_port[node], rate_bps))
            self._next_port[node] += 1

    def finish(self, kind: str, gpus_per_server: int, nic_bps: float, routing: Routing = Routing.EQUAL_COST) -> Fabric:
        switches, ports = tuple(self._switches), tuple(self._ports)
        return Fabric(kind, self._gpus, gpus_per_server, nic_bps, switches, ports, routing=routing)

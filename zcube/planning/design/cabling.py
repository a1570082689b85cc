"""Each cable's length and medium, in the order in which an installer would lay them."""

import itertools
import math
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from zcube.planning.design.boxes import box_sizes_bps
from zcube.planning.design.layout import Layout, Spot, housing
from zcube.testbed.model.fabric import Fabric, cable_of

_STOCK_M = (1, 1.5, 2, 2.5, 3, 5, 7, 10, 15, 20, 30, 40, 50)  # and then every 25
_SPEEDS_BPS = (25e9, 50e9, 100e9, 200e9, 400e9, 800e9)
_MOST_CAGES = 64


class Run(NamedTuple):
    """One cable. Its a end is the GPU, if it has one."""

    port: int  # of its a end
    label: str
    medium: Literal["copper", "fibre"]
    length_m: float
    spots: tuple[Spot, Spot]


class Socket(NamedTuple):
    """Where on a switch's front a port is. Slow ports share a cage, through a breakout."""

    cage: int  # from 1
    lane: int  # from 1; 0 if the port has the whole cage
    cage_bps: float


def as_sold(rate_bps: float) -> tuple[int, float]:
    """The number and speed of standard cables that carry a link."""
    count = math.ceil(rate_bps / _SPEEDS_BPS[-1] - 1e-9)
    return count, next(speed for speed in _SPEEDS_BPS if speed * count >= rate_bps * (1 - 1e-9))


def runs(fabric: Fabric, layout: Layout, sockets: dict[int, Socket]) -> list[Run]:
    """What stays inside a rack comes first; then one bundle after another, each between two racks."""
    spots = [layout.spots[housing(fabric, node)] for node in range(len(fabric.names))]
    size = fabric.gpus_per_server
    to_server = Counter(
        (fabric.far_node(port), gpu // size) for gpu in range(fabric.gpus) for port in fabric.ports_of[gpu]
    )

    def ends(port: int) -> tuple[Spot, Spot]:
        return spots[fabric.ports[port].node], spots[fabric.far_node(port)]

    def length_m(port: int) -> float:
        if layout.site.lengths == "layout":
            return _stock_m(layout.distance_m(*ends(port)))
        if fabric.tier(port) != "nic":
            return 30
        return 3 if to_server[fabric.far_node(port), fabric.ports[port].node // size] >= size else 15

    def turn(port: int) -> tuple[bool, int, int, int, int]:
        a, b = ends(port)
        return a.rack != b.rack, min(a.rack, b.rack), max(a.rack, b.rack), a.unit, port

    lengths_m = {port: length_m(port) for port in sorted(fabric.cabled_ports, key=turn)}
    copper = {port: metres for port, metres in lengths_m.items() if metres <= layout.site.copper_reach_m}
    _share_cages(fabric, sockets, copper)
    return [
        Run(port, f"C{number:06}", "copper" if port in copper else "fibre", copper.get(port, metres), ends(port))
        for number, (port, metres) in enumerate(lengths_m.items(), 1)
    ]


def _share_cages(fabric: Fabric, sockets: dict[int, Socket], copper_m: dict[int, float]) -> None:
    """A breakout is copper only if all its legs can be, and then they are all as long as the longest."""
    cages: dict[tuple[int, int], list[int]] = defaultdict(list)
    for port, socket in sockets.items():
        if socket.lane:
            cages[fabric.ports[port].node, socket.cage].append(2 * cable_of(port))
    before = None
    while before != copper_m:
        before = dict(copper_m)
        for legs in cages.values():
            lengths_m = [copper_m.pop(leg) for leg in legs if leg in copper_m]
            if len(lengths_m) == len(legs):
                copper_m |= dict.fromkeys(legs, max(lengths_m))


def sockets(fabric: Fabric) -> dict[int, Socket]:
    """By switch port. Cages run at the NIC's rate, or faster if the switch would otherwise need too many."""
    boxes_bps, found = box_sizes_bps(fabric), {}
    for switch in fabric.boxed_switches:
        _, usual_bps = as_sold(min(_SPEEDS_BPS[-1], max(fabric.nic_bps, boxes_bps[fabric.role(switch)] / _MOST_CAGES)))
        cage = 1
        for (count, speed_bps), alike in itertools.groupby(
            fabric.ports_of[switch], lambda port: as_sold(fabric.ports[port].rate_bps)
        ):
            lanes, ports = max(1, round(usual_bps / speed_bps)), list(alike)
            for index, port in enumerate(ports):
                found[port] = Socket(
                    cage + index // lanes * count, (1 + index % lanes) * (lanes > 1), lanes * speed_bps
                )
            cage += math.ceil(len(ports) / lanes) * count
    return found


def _stock_m(length_m: float) -> float:
    return next((stock for stock in _STOCK_M if stock >= length_m - 1e-9), math.ceil(length_m / 25) * 25)

"""Each cable's length and medium, in the order in which an installer would lay them."""

import math
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from testbed.fabric import Fabric, cable_of, peer
from testbed.planning.boxes import box_sizes_bps
from testbed.planning.layout import Layout, Spot, housing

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


def runs(fabric: Fabric, layout: Layout) -> list[Run]:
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
    copper = _whole_cages(
        fabric, {port: metres for port, metres in lengths_m.items() if metres <= layout.site.copper_reach_m}
    )
    return [
        Run(port, f"C{number:06}", "copper" if port in copper else "fibre", metres, ends(port))
        for number, (port, metres) in enumerate(lengths_m.items(), 1)
    ]


def _whole_cages(fabric: Fabric, copper_m: dict[int, float]) -> dict[int, float]:
    """A cage is all copper or all fibre, and a full switch has none to spare, so leftover copper becomes fibre."""
    alike: dict[tuple[int, float], list[int]] = defaultdict(list)
    for switch in fabric.boxed_switches:
        for port in fabric.ports_of[switch]:
            alike[switch, as_sold(fabric.ports[port].rate_bps)[1]].append(2 * cable_of(port))
    cages_bps, before = _cage_speeds_bps(fabric), -1
    while before != (before := len(copper_m)):
        for (switch, speed_bps), ports in alike.items():
            own = sorted((port for port in ports if port in copper_m), key=lambda port: -copper_m[port])
            lanes = max(1, round(cages_bps[fabric.role(switch)] / speed_bps))
            for port in own[: len(own) % lanes] if len(own) < len(ports) else ():
                del copper_m[port]
    return copper_m


def _cage_speeds_bps(fabric: Fabric) -> dict[str, float]:
    """By role: the NIC's rate, or more if the switch would otherwise need too many cages."""
    return {
        role: as_sold(min(_SPEEDS_BPS[-1], max(fabric.nic_bps, box_bps / _MOST_CAGES)))[1]
        for role, box_bps in box_sizes_bps(fabric).items()
    }


def sockets(fabric: Fabric, planned: list[Run]) -> dict[int, Socket]:
    """By switch port. The lanes of one cage have the same speed and medium."""
    media = {end: run.medium for run in planned for end in (run.port, peer(run.port))}
    cages_bps, found = _cage_speeds_bps(fabric), {}
    for switch in fabric.boxed_switches:
        usual_bps = cages_bps[fabric.role(switch)]
        cages, latest = 0, dict[tuple[float, str], Socket]()
        for port in fabric.ports_of[switch]:
            count, speed_bps = as_sold(fabric.ports[port].rate_bps)
            before = latest.get((speed_bps, media[port]))
            if count > 1 or speed_bps >= usual_bps:
                socket = Socket(cages + 1, 0, speed_bps)
                cages += count
            elif before and 0 < before.lane < usual_bps / speed_bps:
                socket = before._replace(lane=before.lane + 1)
            else:
                socket = Socket(cages := cages + 1, 1, usual_bps)
            found[port] = latest[speed_bps, media[port]] = socket
    return found


def _stock_m(length_m: float) -> float:
    return next((stock for stock in _STOCK_M if stock >= length_m - 1e-9), math.ceil(length_m / 25) * 25)

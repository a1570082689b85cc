"""The size of switch that each role needs. A box is one physical switch, as it is sold."""

import math
from collections import Counter, defaultdict

from zcube.planning.design.speeds import bought_bps, cage_bps, standard_cables
from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.fabric import Fabric

_SMALLEST_BPS = 0.8e12  # the smallest switch; each later generation has twice the capacity
_SLOWEST_LINK_BPS = 1e6  # a slower link in a plan is a mistake in the unit
_ROUNDING = 1 + 1e-9


def box_sizes_bps(fabric: Fabric) -> dict[str, float]:
    """Returns each role's switch size: the user's choice, or else the smallest standard size that fits the role."""
    sizes_bps: dict[str, float] = {}
    for switch in fabric.boxed_switches:
        size_bps = sizes_bps.get(fabric.role(switch), fabric.switch_bps or _SMALLEST_BPS)
        while not fabric.switch_bps and not _fits(fabric, switch, size_bps):
            size_bps *= 2
        sizes_bps[fabric.role(switch)] = size_bps
    return sizes_bps


def box_count(fabric: Fabric, switch: int, box_bps: float) -> int:
    """Returns how many boxes a switch needs. This is one, unless the fabric's switches each stand for several."""
    return math.ceil(fabric.capacity_bps(switch) / box_bps / _ROUNDING)


def spare_ports(fabric: Fabric, switch: int, box_bps: float) -> tuple[int, float]:
    """Returns how many more cables of its slowest rate a switch could take, and that rate."""
    rate_bps = min(fabric.ports[port].rate_bps for port in fabric.ports_of[switch])
    room_bps = box_count(fabric, switch, box_bps) * box_bps * _ROUNDING
    if (occupied_bps := sum(_bought_bps(fabric, switch).values())) <= room_bps:
        return int((room_bps - occupied_bps) / bought_bps(rate_bps)), rate_bps
    # Such a switch does not have ports of the standard speeds, so its links count at their own rates.
    return int((room_bps - fabric.capacity_bps(switch)) / rate_bps), rate_bps


def check_can_be_bought(fabric: Fabric) -> None:
    """Refuses a fabric that cannot be made of standard cables and of switches of the size that the user chose."""
    if (slowest_bps := min(port.rate_bps for port in fabric.ports)) < _SLOWEST_LINK_BPS:
        raise InputError(
            f"no cable is sold for a link of {format_rate(slowest_bps)}; check the rate's unit, as in nic=400Gbps"
        )
    if not fabric.switch_bps or fabric.kind in ("scale-up", "scale-out"):  # there a switch is as many boxes as it needs
        return
    for switch in fabric.boxed_switches:
        if not _fits(fabric, switch, fabric.switch_bps):
            raise InputError(
                f"a switch of {format_rate(fabric.switch_bps)} has too few ports: {fabric.own_name(switch)} needs "
                f"{format_rate(_cages_bps(fabric, switch, fabric.switch_bps))}, since each link takes a port of the "
                "next standard speed and a cage has ports of one speed; use rates such as 200G or 400G, put fewer "
                "GPUs on a switch, or leave out switch"
            )


def _fits(fabric: Fabric, switch: int, box_bps: float) -> bool:
    each_bps = cage_bps(fabric.nic_bps, box_bps)
    in_cages = _cages_bps(fabric, switch, box_bps) <= math.ceil(box_bps / each_bps) * each_bps
    return in_cages and sum(_bought_bps(fabric, switch).values()) <= box_bps * _ROUNDING


def _cages_bps(fabric: Fabric, switch: int, box_bps: float) -> float:
    """Returns the capacity of the cages that a switch's links take up. Ports of two speeds cannot share one."""
    each_bps = cage_bps(fabric.nic_bps, box_bps)
    return sum(math.ceil(total_bps / each_bps) * each_bps for total_bps in _bought_bps(fabric, switch).values())


def _bought_bps(fabric: Fabric, switch: int) -> dict[float, float]:
    """Returns the capacity of a switch's ports at each standard speed. A link of 300G takes a port of 400G."""
    totals_bps: dict[float, float] = defaultdict(float)
    for rate_bps, links in Counter(fabric.ports[port].rate_bps for port in fabric.ports_of[switch]).items():
        count, speed_bps = standard_cables(rate_bps)
        totals_bps[speed_bps] += links * count * speed_bps
    return totals_bps

"""The size of switch that each role needs. A box is one physical switch, as it is sold."""

import math

from zcube.testbed.model.fabric import Fabric

_SMALLEST_BPS = 0.8e12  # the smallest switch; each later generation has twice the capacity


def box_sizes_bps(fabric: Fabric) -> dict[str, float]:
    """Returns each role's switch size: the user's choice, or else the smallest standard size that fits the role."""
    sizes_bps: dict[str, float] = {}
    for switch in fabric.boxed_switches:
        size_bps = sizes_bps.get(fabric.role(switch), fabric.switch_bps or _SMALLEST_BPS)
        while not fabric.switch_bps and box_count(fabric, switch, size_bps) > 1:
            size_bps *= 2
        sizes_bps[fabric.role(switch)] = size_bps
    return sizes_bps


def box_count(fabric: Fabric, switch: int, box_bps: float) -> int:
    """Returns how many boxes a switch needs. This is one, unless the fabric's switches each stand for several."""
    return math.ceil(fabric.capacity_bps(switch) / box_bps - 1e-9)


def spare_ports(fabric: Fabric, switch: int, box_bps: float) -> tuple[int, float]:
    """Returns how many more cables of its slowest rate a switch could take, and that rate."""
    rate_bps = min(fabric.ports[port].rate_bps for port in fabric.ports_of[switch])
    spare_bps = box_count(fabric, switch, box_bps) * box_bps - fabric.capacity_bps(switch)
    return int(spare_bps / rate_bps + 1e-6), rate_bps

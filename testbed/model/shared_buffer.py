"""How a RoCE switch divides its buffer: a reserve and a headroom for each port, and a pool that they share."""

import math
from typing import NamedTuple

from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_rate, format_size
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.roce_settings import Roce

BUFFER_REFERENCE_BPS = 51.2e12  # a switch with more capacity has more than `roce.buffer`, in proportion

_LEAST_POOL_PACKETS = 4


class BufferPlan(NamedTuple):
    headroom: dict[float, int]  # by a port's rate
    pools: list[float]  # by switch


def plan_buffers(fabric: Fabric, roce: Roce, pfc: bool) -> BufferPlan:
    """Raises an InputError if the headroom could overflow, or leaves no pool."""
    fastest_first = sorted({port.rate_bps for port in fabric.ports}, reverse=True)
    headroom = {rate_bps: _headroom(roce, rate_bps) if pfc else 0 for rate_bps in fastest_first}
    pools = []
    for switch in fabric.switch_nodes:
        ports = fabric.ports_of[switch]
        growth = _growth(fabric, switch)
        set_aside = sum(roce.reserve + headroom[fabric.ports[port].rate_bps] for port in ports)
        if (least := set_aside + _LEAST_POOL_PACKETS * roce.packet_bytes) > roce.buffer * growth:
            raise InputError(
                f"roce.buffer ({format_size(roce.buffer)}) leaves {fabric.names[switch]} no shared pool after the "
                f"reserve and headroom of its {len(ports)} ports; raise it well above {format_size(least / growth)}"
            )
        pools.append(math.floor(roce.buffer * growth) - float(set_aside))
    return BufferPlan(headroom, pools)


def largest_buffer(fabric: Fabric, roce: Roce) -> float:
    return roce.buffer * max(_growth(fabric, switch) for switch in fabric.switch_nodes)


def _growth(fabric: Fabric, switch: int) -> float:
    return max(1.0, fabric.capacity_bps(switch) / BUFFER_REFERENCE_BPS)


def _headroom(roce: Roce, rate_bps: float) -> int:
    """What can still arrive after a pause: a round trip's bytes, the packet that set it off, and one at each end."""
    one_way = rate_bps / 8 * roce.hop_delay_s
    rounding = roce.packet_bytes / roce.mtu if roce.whole_ns else 1.0
    needed = math.ceil(2 * one_way * rounding + 3 * roce.packet_bytes + 2 * roce.ack_size)
    if 0 < roce.headroom < needed:
        raise InputError(
            f"roce.headroom ({format_size(roce.headroom)}) is less than can still arrive after a pause at "
            f"{format_rate(rate_bps)}, so packets would be lost; make it {needed} or more"
        )
    return roce.headroom or max(needed, round(3 * one_way))

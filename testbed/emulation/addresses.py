"""The emulator's addresses: 10.T.x.y, where x.y is the GPU's index plus one and T = 64 × NIC port + lane.

T has room for four ports. On a NIC with more, x.y is higher by 4,096 for each further group of four.
"""

import socket
from ipaddress import IPv4Address

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.routing import DETOUR, Route, Rule

PORTS_WITH_PREFIX = 4
MAX_LANES = 63  # the 64th is for detours; a run that has no failures and no PFC can use it as a lane
PORT_PREFIX_LENGTH = 10
LANE_PREFIX_LENGTH = 16

_NETWORK = 10 << 24


def address(gpu: int, nic_port: int = 0, lane: int = 0) -> str:
    host = (nic_port // 4 << 12) + gpu + 1
    return socket.inet_ntoa((_NETWORK | nic_port % 4 << 22 | lane % 64 << 16 | host).to_bytes(4))


def port_address(fabric: Fabric, gpu: int, nic_port: int, lane: int = 0) -> str:
    """As `address`, unless the user has chosen the fabric's addresses."""
    if fabric.has_own_addresses:
        return fabric.hosts[gpu].ip
    return fabric.nic_addresses[gpu][nic_port] if fabric.nic_addresses else address(gpu, nic_port, lane)


def route_ends(fabric: Fabric, route: Route) -> tuple[str, str]:
    """The source and the destination that make a packet take this route."""
    src, dst = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
    return (
        port_address(fabric, src, route.exit_port(fabric), route.lane),
        port_address(fabric, dst, route.entry_port(fabric), route.lane),
    )


def own_mac(fabric: Fabric, gpu: int, nic_port: int) -> str:
    """A unique MAC address, for controllers that switch by it. Port 0 gets the one of Mininet's --mac."""
    given = fabric.hosts[gpu].mac if fabric.hosts and nic_port == 0 else None
    return given or (nic_port << 16 | gpu + 1).to_bytes(6).hex(":")


def decode(packed: bytes) -> tuple[int, int, int]:
    """The GPU, NIC port and lane of an address."""
    nic_port, lane = divmod(packed[1], 64)
    fours, gpu = divmod(int.from_bytes(packed[2:4]) - 1, 1 << 12)
    return gpu, 4 * fours + nic_port, DETOUR if lane == MAX_LANES else lane


def network(nic_port: int, lane: int = 0) -> str:
    """The address at which a NIC port's prefix, or that of one of its lanes, begins."""
    return address(-1, nic_port % 4, lane)


def masked_match(rule: Rule) -> tuple[str, str]:
    """The destination address and mask that a rule matches."""
    value, mask = _NETWORK, 0xFF << 24
    gpu_bits = None if rule.gpu is None else rule.gpu + 1
    fours = None if rule.nic_port is None else rule.nic_port // 4
    for field, shift, width in ((rule.nic_port, 22, 2), (rule.lane, 16, 6), (fours, 12, 4), (gpu_bits, 0, 12)):
        if field is not None:
            value |= field % (1 << width) << shift
            mask |= (1 << width) - 1 << shift
    return str(IPv4Address(value)), str(IPv4Address(mask))

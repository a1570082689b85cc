"""A GPU's host: an address per NIC port and lane, and TCP that behaves like an RDMA queue pair."""

import array
import fcntl
import itertools
import socket
import struct
from typing import Literal

from zcube.testbed.emulation.addresses import (
    MAX_LANES,
    PORT_PREFIX_LENGTH,
    PORTS_WITH_PREFIX,
    address,
    network,
    own_mac,
)
from zcube.testbed.emulation.links import FRAME_BYTES, LinkModel
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.routing import DETOUR, Forwarding
from zcube.testbed.model.transport import CongestionControl

# How a host finds Ethernet addresses. With `gateway`, every port that receives frames has the address MAC and every
# neighbour is GATEWAY, permanently: there is no ARP, which would have to be flooded through a fabric full of loops.
# Otherwise each NIC port has an address of its own, which hosts are told (`static`) or ask for (`arp`).
Neighbours = Literal["gateway", "static", "arp"]
MAC = "02:00:00:00:00:01"
GATEWAY = "169.254.0.1"

NODE_SYSCTLS = {
    "ipv6/conf/all/disable_ipv6": 1,
    "ipv6/conf/default/disable_ipv6": 1,
    "ipv4/conf/all/rp_filter": 0,
    "ipv4/conf/default/rp_filter": 0,
    "ipv4/ip_forward": 0,
}
# A port answers only for its own addresses. By default both ports of a NIC would answer a flooded request.
ARP_SYSCTLS = {"ipv4/conf/all/arp_ignore": 1}
OPEN_WINDOW_BYTES = 256 << 20  # for DCQCN; it is more than a switch's buffer holds of one queue pair
# Data is read and written in chunks of so many frames, so that the sender wakes far less often than frames arrive.
CHUNK_FRAMES = 16

# Each queue pair keeps two frames in its NIC's queue, so they take turns there whatever their windows.
_OPEN_WINDOW = {"ipv4/tcp_limit_output_bytes": 3 * FRAME_BYTES // 2}
_TCP = {
    "ipv4/tcp_slow_start_after_idle": 0,
    "ipv4/tcp_no_metrics_save": 1,
    "ipv4/tcp_early_retrans": 0,  # a tail-loss probe takes a growing queue for a loss
    "ipv4/tcp_autocorking": 0,
    "ipv4/tcp_timestamps": 1,
    "ipv4/tcp_sack": 1,
}

ALGORITHMS: dict[CongestionControl, str] = {"window": "reno", "dctcp": "dctcp", "dcqcn": "reno", "none": "reno"}

_FIRST_TABLE = 100  # each NIC port has a routing table
_SIOCETHTOOL = 0x8946
_ETHTOOL_STXCSUM, _ETHTOOL_SGRO = 0x17, 0x2C


def tcp_sysctls(model: LinkModel) -> dict[str, object]:
    """Buffers are sized here because, unlike a socket's options, these keys have no limit that only root can raise."""
    control, chunk_bytes = model.transport.congestion_control, CHUNK_FRAMES * model.framing.payload_bytes
    # Without congestion control, the send buffer is the only limit on the data in flight.
    send_bytes = {"none": 4 * chunk_bytes, "dcqcn": 2 * OPEN_WINDOW_BYTES}.get(control, 2 * chunk_bytes)
    receive_bytes = max(send_bytes, 16 * chunk_bytes)
    fixed_window = {
        "ipv4/tcp_window_scaling": int(model.framing.window_bytes > 65_535),
        "ipv4/tcp_workaround_signed_windows": int(model.framing.window_bytes < 65_535),
    }
    return {
        **_TCP,
        **(fixed_window if control == "window" else _OPEN_WINDOW),
        "ipv4/tcp_wmem": f"4096 {send_bytes} {send_bytes}",
        "ipv4/tcp_rmem": f"4096 {receive_bytes} {receive_bytes}",
    }


def port_up(name: str) -> list[str]:
    return [f"link set {name} up", f"neighbour add {GATEWAY} lladdr {MAC} dev {name} nud permanent"]


def via(name: str) -> str:
    return f"via {GATEWAY} dev {name} onlink"


def configuration(
    fabric: Fabric, gpu: int, forwarding: Forwarding, model: LinkModel, timeout_s: float, neighbours: Neighbours
) -> list[str]:
    """The `ip` commands for one host. A frame leaves by the port that its source address belongs to."""
    control = model.transport.congestion_control
    tcp = f"congctl {ALGORITHMS[control]} quickack 1 rto_min {round(timeout_s * 1000)}ms"
    if control == "window":
        tcp += f" window {model.framing.window_bytes}"  # it decides the window's scale
    elif control == "none":
        tcp += " initcwnd 100 initrwnd 100"  # more than a send buffer holds
    elif control == "dcqcn":
        tcp += " initcwnd 30000"
    lanes = [*range(min(forwarding.lanes, MAX_LANES)), DETOUR]  # a 64th lane has the detours' addresses
    names = [fabric.port_name(port) for port in fabric.ports_of[gpu]]
    lines = ["link set lo up"]
    if fabric.has_own_addresses:
        host = fabric.hosts[gpu]
        lines += [*(f"link set {name} up" for name in names), f"address add {host.address} dev {names[0]}"]
        return [*lines, f"route add default {host.default_route}"] if host.default_route else lines
    if fabric.nic_addresses:
        return lines + _with_users_addresses(fabric, gpu, forwarding, tcp, neighbours)
    onward = via if neighbours == "gateway" else "dev {}".format
    for number, name in enumerate(names):
        lines += port_up(name) if neighbours == "gateway" else [f"link set {name} up"]
        lines += [
            f"neighbour add {address(other, entry, lane)} lladdr {own_mac(fabric, other, entry)} "
            f"dev {name} nud permanent"
            for other in range(fabric.gpus if neighbours == "static" else 0)
            for entry, lane in itertools.product(range(len(names)), lanes)
        ]
        lines += [f"address add {address(gpu, number, lane)}/32 dev {name}" for lane in lanes]
        sources = [address(gpu, number, lane) for lane in lanes]
        if number < PORTS_WITH_PREFIX:
            sources = [f"{network(number)}/{PORT_PREFIX_LENGTH}"]
        lines += [
            f"rule add from {source} table {_FIRST_TABLE + number}" for source in sources
        ]  # later rules come first
        lines.append(f"route add 10.0.0.0/8 {onward(name)} table {_FIRST_TABLE + number} {tcp}")
    lines += [
        f"route add {network(entry)}/{PORT_PREFIX_LENGTH} {onward(names[out])} src {address(gpu, out)} {tcp}"
        for entry, out in forwarding.default_exits.items()
        if entry < PORTS_WITH_PREFIX
    ]
    return lines


def _with_users_addresses(
    fabric: Fabric, gpu: int, forwarding: Forwarding, tcp: str, neighbours: Neighbours
) -> list[str]:
    """Such addresses have no lanes and no common prefix, so each gets a route of its own."""
    names, own = [fabric.port_name(port) for port in fabric.ports_of[gpu]], fabric.nic_addresses[gpu]
    others = [
        (destination, entry, own_mac(fabric, other, entry))
        for other, addresses in enumerate(fabric.nic_addresses)
        for entry, destination in enumerate(addresses)
        if other != gpu
    ]
    lines = []
    for number, name in enumerate(names):
        lines += [f"link set {name} up", f"address add {own[number]}/32 dev {name}"]
        lines.append(f"rule add from {own[number]} table {_FIRST_TABLE + number}")
        lines.append(f"route add default dev {name} table {_FIRST_TABLE + number} {tcp}")
        if neighbours == "static":
            lines += [f"neighbour add {to} lladdr {mac} dev {name} nud permanent" for to, _, mac in others]
    for destination, entry, _ in others:
        out = forwarding.default_exits.get(entry, entry)
        lines.append(f"route add {destination}/32 dev {names[out]} src {own[out]} {tcp}")
    return lines


def leave_by(nic_port: int, destination: str, tcp_port: int) -> str:
    """The `ip` command that makes connections to one TCP port leave by a NIC port, whatever the usual one is."""
    return f"rule add to {destination} ipproto tcp dport {tcp_port} table {_FIRST_TABLE + nic_port}"


def compute_checksums(name: str) -> None:
    """Turn transmit checksum offload off. Userspace Open vSwitch would pass the unfinished sums on."""
    _ethtool(name, _ETHTOOL_STXCSUM, 0)


def enable_gro(name: str) -> None:
    _ethtool(name, _ETHTOOL_SGRO, 1)


def _ethtool(name: str, command: int, value: int) -> None:
    request = array.array("I", [command, value])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", name.encode(), request.buffer_info()[0]))

"""Changes a port's shaping in some microseconds, where starting `tc` takes milliseconds."""

import os
import socket
import struct

from zcube.testbed.emulation.links import FIRST_IFINDEX
from zcube.testbed.errors import MachineError

CHANGE_QDISC, CHANGE_CLASS = 36, 40
TICKS_PER_S = 10**9 // 64

_REQUEST_AND_ACKNOWLEDGE, _TCA_KIND, _TCA_OPTIONS = 5, 1, 2
_ETHERNET = 1


def route_socket() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)


def attribute(kind: int, value: bytes) -> bytes:
    """Pack a netlink attribute. The value's length must be a multiple of four bytes."""
    return struct.pack("=HH", 4 + len(value), kind) + value


def rate_spec(bytes_per_s: int, least_bytes: int = 0) -> bytes:
    return struct.pack("=xB4xHI", _ETHERNET, least_bytes, min(bytes_per_s, 0xFFFF_FFFF))


def change(link: socket.socket, what: int, port: int, handle: int, kind: bytes, options: bytes) -> None:
    body = struct.pack("=4xiI8x", FIRST_IFINDEX + port, handle)
    body += attribute(_TCA_KIND, kind + b"\0") + attribute(_TCA_OPTIONS, options)
    link.send(struct.pack("=IHH8x", 16 + len(body), what, _REQUEST_AND_ACKNOWLEDGE) + body)
    if code := struct.unpack_from("=16xi", link.recv(4096))[0]:
        raise MachineError(f"the kernel would not change a port's {kind.decode()}: {os.strerror(-code)}")

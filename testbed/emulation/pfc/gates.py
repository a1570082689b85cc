"""Stops and restarts a port's payload queue, and sends the 802.1Qbb frame that says so.

Linux does not obey pause frames on a veth. So the queue stands behind a gate: a token bucket that is
either far too fast to matter, or charges more for any frame than it can ever hold.
"""

import socket
import struct
from contextlib import suppress

from zcube.testbed.emulation import netlink
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import GATE_HANDLE
from zcube.testbed.emulation.namespaces import inside
from zcube.testbed.model.fabric import peer
from zcube.testbed.model.pfc_frame import pfc_frame

_TCA_TBF_PARMS = 1
# Bytes a second, the least that a frame is charged, and the seconds of credit that can be saved up.
# The credit must cover a real frame, or the bucket would drop it instead of holding it.
_OPEN, _CLOSED = (4 * 10**9, 0, 1), (2500, 65535, 4)

_PAST_THE_SHAPER = 1 << 16  # as a socket's priority, HTB's class 1:0
_WAKE_UP = (bytes.fromhex("0180c200000e 020000000000 88b5")).ljust(60, b"\0")  # an EtherType kept for experiments


class Gates:
    def __init__(self, emulator: Emulator) -> None:
        self._fabric = emulator.fabric
        self._counts = emulator.pause_counts
        self._options = {paused: _parameters(paused, emulator.model.buffer_bytes) for paused in (False, True)}
        self._netlink: dict[int, socket.socket] = {}  # by port
        self._wire: dict[int, socket.socket] = {}
        for namespace, ports in emulator.ports_by_namespace().items():
            with inside(namespace):
                link = netlink.route_socket()
                wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, _PAST_THE_SHAPER)
            wire.setblocking(False)
            emulator.packet_sockets.append(wire)
            self._netlink |= dict.fromkeys(ports, link)
            self._wire |= dict.fromkeys(ports, wire)

    def set(self, port: int, paused: bool) -> None:
        """Pause or resume a port, on behalf of the switch at the other end of its cable."""
        netlink.change(
            self._netlink[port], netlink.CHANGE_QDISC, port, GATE_HANDLE << 16, b"tbf", self._options[paused]
        )
        self._send(peer(port), pfc_frame(self._fabric, peer(port), paused))
        if paused:
            self._counts[port] += 1
        else:
            self._send(port, _WAKE_UP)  # the kernel looks at a queue again only when something is sent

    def _send(self, port: int, frame: bytes) -> None:
        with suppress(OSError):  # the cable may be down
            self._wire[port].sendto(frame, (self._fabric.port_name(port), 0))


def _parameters(paused: bool, limit_bytes: int) -> bytes:
    bytes_per_s, least_bytes, credit_s = _CLOSED if paused else _OPEN
    bucket = struct.pack("=12xII4x", limit_bytes, credit_s * netlink.TICKS_PER_S)
    return netlink.attribute(_TCA_TBF_PARMS, netlink.rate_spec(bytes_per_s, least_bytes) + bucket)

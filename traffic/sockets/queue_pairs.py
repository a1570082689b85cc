"""TCP connections that stand for RDMA queue pairs. Each is opened in advance, fixed to one route, and reused."""

import fcntl
import os
import socket
import struct
import sys
from collections import defaultdict
from collections.abc import Mapping

from zcube.testbed.emulation.addresses import address
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.hosts import ALGORITHMS
from zcube.testbed.emulation.links import PAYLOAD_BYTES, PRIORITY_TOS
from zcube.testbed.emulation.syscalls import SO_RCVBUFFORCE, SO_SNDBUFFORCE, disconnect
from zcube.testbed.errors import MachineError
from zcube.testbed.model.routing import Route

_PORT = 4791  # the port number that RoCE uses
_CONNECT_TIMEOUT_S = 20.0
# Data is read and written in chunks of this size, so that the process wakes far less often than frames arrive.
_CHUNK_BYTES = 16 * PAYLOAD_BYTES
_TAIL_BYTES = PAYLOAD_BYTES + 1
_SINK = bytearray(4 * _CHUNK_BYTES)
_TOTAL_RETRANSMISSIONS = struct.Struct("=100xI")  # in struct tcp_info
_UNACKNOWLEDGED = struct.Struct("=24xI")
_SO_MAX_PACING_RATE, _SIOCOUTQ, _SIOCOUTQNSD = 47, 0x5411, 0x894B
_TCP_REPAIR, _TCP_REPAIR_WINDOW, _REPAIR_OFF_QUIETLY = 19, 29, -1
_WINDOWS = struct.Struct("=5I")  # struct tcp_repair_window
_OPEN_WINDOW_BYTES = 256 << 20  # more than a switch's buffer holds of one queue pair


class QueuePair:
    """Both ends of one connection. One process holds both, so that sending and arrival are timed by the same clock."""

    def __init__(self, route: Route, sender: socket.socket, receiver: socket.socket, payload: int) -> None:
        self.route = route
        self.sender = sender
        self.receiver = receiver
        self.unsent = 0
        self.unreceived = 0
        self._payload = payload
        self._wake_at = 1
        self._retransmitted = 0

    def post(self, size_bytes: int) -> None:
        self.unsent = self.unreceived = size_bytes
        self._set_wake_up()

    def write(self, most_bytes: int = _CHUNK_BYTES) -> None:
        """Hand the kernel the next chunk.

        A traffic shaper sends a frame at once, and then waits for the frame's duration. The last byte is
        therefore sent alone, so that it arrives only after the transmission time of all earlier bytes.
        """
        try:
            if self.unsent > _TAIL_BYTES:
                count = min(_CHUNK_BYTES, most_bytes, (self.unsent - 2) // PAYLOAD_BYTES * PAYLOAD_BYTES)
                self.unsent -= os.sendfile(self.sender.fileno(), self._payload, 0, count)
            while 0 < self.unsent <= _TAIL_BYTES:
                self.unsent -= self.sender.send(bytes(max(1, self.unsent - 1)), socket.MSG_EOR)
        except BlockingIOError:
            pass

    def write_frames(self, frames: int) -> int:
        """Hand the kernel so many frames, or as many as it takes. Returns the bytes."""
        at_first = self.unsent
        while self.unsent and (left_bytes := frames * PAYLOAD_BYTES - (at_first - self.unsent)) > 0:
            before = self.unsent
            self.write(left_bytes)
            if self.unsent == before:
                break
        return at_first - self.unsent

    def pace(self, rate_bps: float) -> None:
        self.sender.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, int(min(max(1, rate_bps / 8), 2**31 - 1)))

    def backlog(self) -> tuple[int, int]:
        """Of the bytes written: those that have not been acknowledged, and those among them not yet sent."""
        unacknowledged, waiting = (fcntl.ioctl(self.sender, request, bytes(4)) for request in (_SIOCOUTQ, _SIOCOUTQNSD))
        return int.from_bytes(unacknowledged, sys.byteorder), int.from_bytes(waiting, sys.byteorder)

    def read(self) -> int:
        """Returns the number of bytes that have arrived. MSG_TRUNC discards them without copying."""
        try:
            received = self.receiver.recv_into(_SINK, 0, socket.MSG_TRUNC)
        except BlockingIOError:
            return 0
        if not received:
            raise ConnectionResetError("closed by the sender")
        self.unreceived -= received
        self._set_wake_up()
        return received

    def new_retransmissions(self) -> int:
        info = self.sender.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TOTAL_RETRANSMISSIONS.size)
        before, self._retransmitted = self._retransmitted, _TOTAL_RETRANSMISSIONS.unpack(info)[0]
        return int(self._retransmitted - before)

    def abort(self) -> int:
        """Closes both ends at once, and returns the number of frames that were still in flight."""
        info = self.sender.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _UNACKNOWLEDGED.size)
        for end in (self.sender, self.receiver):
            disconnect(end.fileno())
            end.close()
        return int(_UNACKNOWLEDGED.unpack(info)[0])

    def _set_wake_up(self) -> None:
        wake_at = min(self.unreceived, _CHUNK_BYTES)
        if wake_at not in (0, self._wake_at):
            self._wake_at = wake_at
            self.receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, wake_at)


class Pool:
    """Opens queue pairs, and keeps the idle ones for reuse."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        # All frames point into this one file. Copying into a thousand send buffers makes senders start late.
        self._payload = os.memfd_create("payload")
        os.write(self._payload, bytes(_CHUNK_BYTES))
        self._listeners: dict[int, socket.socket] = {}
        self._idle: dict[Route, list[QueuePair]] = defaultdict(list)

    def prepare(self, needed: Mapping[Route, int]) -> None:
        for route, count in needed.items():
            self._idle[route] += [self._connect(route) for _ in range(count)]

    def take(self, route: Route) -> QueuePair:
        idle = self._idle[route]
        return idle.pop() if idle else self._connect(route)

    def give_back(self, pair: QueuePair) -> None:
        self._idle[pair.route].append(pair)

    def _connect(self, route: Route) -> QueuePair:
        fabric = self._emulator.fabric
        src, dst = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
        if dst not in self._listeners:
            self._listeners[dst] = self._socket(dst)
            self._listeners[dst].bind(("0.0.0.0", _PORT))
            self._listeners[dst].listen()
        sender = self._socket(src)
        try:
            sender.bind((address(src, route.exit_port(fabric), route.lane), 0))
            sender.connect((address(dst, route.entry_port(fabric), route.lane), _PORT))
            receiver, _ = self._listeners[dst].accept()
        except OSError as error:
            self._emulator.daemons.check()
            raise MachineError(f"cannot connect over {' → '.join(route.nodes(fabric))}: {error}") from error
        if self._emulator.model.transport.congestion_control == "dcqcn":
            _open_window(sender)
            _open_window(receiver)
        # The handshake and, from the receiver, all acknowledgements have priority; payload does not.
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0)
        sender.setblocking(False)
        receiver.setblocking(False)
        return QueuePair(route, sender, receiver, self._payload)

    def _socket(self, gpu: int) -> socket.socket:
        control = self._emulator.model.transport.congestion_control
        with self._emulator.inside(gpu):
            made = socket.socket()
        made.settimeout(_CONNECT_TIMEOUT_S)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, ALGORITHMS[control].encode())
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, PRIORITY_TOS)
        # The kernel doubles these sizes. Without congestion control, the first is the only limit on the data in flight.
        send_bytes = {"none": 2 * _CHUNK_BYTES, "dcqcn": _OPEN_WINDOW_BYTES}.get(control, _CHUNK_BYTES)
        made.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, send_bytes)
        made.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, max(send_bytes, 8 * _CHUNK_BYTES))
        return made


def _open_window(end: socket.socket) -> None:
    """TCP's receive window starts at 64 kB and grows only as data arrives, which would hold back an incast's start."""
    end.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, 1)
    updated_at, *_, begins_at = _WINDOWS.unpack(end.getsockopt(socket.IPPROTO_TCP, _TCP_REPAIR_WINDOW, _WINDOWS.size))
    windows = _WINDOWS.pack(updated_at, *[_OPEN_WINDOW_BYTES] * 3, begins_at)
    end.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR_WINDOW, windows)
    end.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, _REPAIR_OFF_QUIETLY)

"""TCP connections that stand for RDMA queue pairs. Each is opened in advance, fixed to one route, and reused."""

import fcntl
import os
import socket
import struct
import sys
from collections.abc import Mapping

from zcube.testbed.emulation import machine
from zcube.testbed.emulation.addresses import route_ends
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.hosts import ALGORITHMS, CHUNK_FRAMES, OPEN_WINDOW_BYTES
from zcube.testbed.emulation.links import PRIORITY_TOS
from zcube.testbed.emulation.syscalls import disconnect
from zcube.testbed.errors import MachineError
from zcube.testbed.model.routing import Route

_PORT = 4791  # the port number that RoCE uses
CONNECT_TIMEOUT_S = 20.0
_SINK = bytearray(4 << 20)  # nothing is copied to it; its size is the most that one read discards
_TOTAL_RETRANSMISSIONS = struct.Struct("=100xI")  # in struct tcp_info
_UNACKNOWLEDGED = struct.Struct("=24xI")
_SO_MAX_PACING_RATE, _SIOCOUTQ, _SIOCOUTQNSD = 47, 0x5411, 0x894B
_TCP_REPAIR, _TCP_REPAIR_WINDOW, _REPAIR_OFF_QUIETLY = 19, 29, -1
_WINDOWS = struct.Struct("=5I")  # struct tcp_repair_window


class QueuePair:
    """Both ends of one connection. One process holds both, so that sending and arrival are timed by the same clock."""

    def __init__(
        self, route: Route, sender: socket.socket, receiver: socket.socket, payload: int, frame_bytes: int
    ) -> None:
        """`payload` is a file that holds one chunk, and `frame_bytes` is the payload of one frame."""
        self.route = route
        self.sender = sender
        self.receiver = receiver
        self.unsent = 0
        self.unreceived = 0
        self._payload = payload
        self._frame_bytes = frame_bytes
        self._wake_at = 1
        self._retransmitted = 0

    def post(self, size_bytes: int) -> None:
        self.unsent = self.unreceived = size_bytes
        self._set_wake_up()

    def write(self, frames: int = CHUNK_FRAMES) -> None:
        """Hand the kernel the next chunk.

        A traffic shaper sends a frame at once, and then waits for the frame's duration. The last byte is
        therefore sent alone, so that it arrives only after the transmission time of all earlier bytes.
        """
        tail_bytes = self._frame_bytes + 1
        try:
            if self.unsent > tail_bytes:
                count = min(CHUNK_FRAMES, frames, (self.unsent - 2) // self._frame_bytes) * self._frame_bytes
                self.unsent -= os.sendfile(self.sender.fileno(), self._payload, 0, count)
            while 0 < self.unsent <= tail_bytes:
                self.unsent -= self.sender.send(bytes(max(1, self.unsent - 1)), socket.MSG_EOR)
        except BlockingIOError:
            pass

    def write_frames(self, frames: int) -> int:
        """Hand the kernel so many frames, or as many as it takes. Returns the bytes."""
        at_first = self.unsent
        while self.unsent and (left := frames - (at_first - self.unsent) // self._frame_bytes) > 0:
            before = self.unsent
            self.write(left)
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
        wake_at = min(self.unreceived, CHUNK_FRAMES * self._frame_bytes)
        if wake_at not in (0, self._wake_at):
            self._wake_at = wake_at
            self.receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, wake_at)


class Pool:
    """Opens queue pairs, and keeps the idle ones for reuse, as far as the limit on file descriptors allows."""

    def __init__(self, emulator: Emulator, connect_timeout_s: float = CONNECT_TIMEOUT_S) -> None:
        self._emulator, self._connect_timeout_s = emulator, connect_timeout_s
        # All frames point into this one file. Copying into a thousand send buffers makes senders start late.
        self._payload = os.memfd_create("payload")
        os.write(self._payload, bytes(CHUNK_FRAMES * emulator.model.framing.payload_bytes))
        self._idle: dict[Route, list[QueuePair]] = {}  # a route that has none is left out
        self._room = machine.most_connections(emulator.fabric)  # for so many more

    def prepare(self, needed: Mapping[Route, int]) -> None:
        """Open so many on each route, in order. Any that there is no room for are opened when they are taken."""
        for route, count in needed.items():
            for _ in range(min(count, self._room)):
                self.give_back(self._connect(route))

    def take(self, route: Route) -> QueuePair:
        if route in self._idle:
            return self._take_idle(route)
        if self._room <= 0 and self._idle:
            self.discard(self._take_idle(next(reversed(self._idle))))  # the last to be given back is needed last
        return self._connect(route)

    def give_back(self, pair: QueuePair) -> None:
        self._idle.setdefault(pair.route, []).append(pair)

    def discard(self, pair: QueuePair) -> int:
        """Close a queue pair. Returns the number of its frames that were still in flight."""
        self._room += 1
        return pair.abort()

    def _take_idle(self, route: Route) -> QueuePair:
        pair = self._idle[route].pop()
        if not self._idle[route]:
            del self._idle[route]
        return pair

    def _connect(self, route: Route) -> QueuePair:
        fabric = self._emulator.fabric
        src, dst = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
        source, destination = route_ends(fabric, route)
        sender = self._socket(src)
        try:
            with self._socket(dst) as listener:  # a lasting one for each GPU would use up file descriptors
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind(("0.0.0.0", _PORT))
                listener.listen()
                sender.bind((source, 0))
                sender.connect((destination, _PORT))
                receiver, _ = listener.accept()
        except OSError as error:
            sender.close()
            self._emulator.daemons.check()
            raise MachineError(f"cannot connect over {' → '.join(route.nodes(fabric))}: {error}") from error
        self._room -= 1
        if self._emulator.model.transport.congestion_control == "dcqcn":
            _open_window(sender)
            _open_window(receiver)
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # repair mode has cleared it
        # The handshake and, from the receiver, all acknowledgements have priority; payload does not.
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0)
        sender.setblocking(False)
        receiver.setblocking(False)
        return QueuePair(route, sender, receiver, self._payload, self._emulator.model.framing.payload_bytes)

    def _socket(self, gpu: int) -> socket.socket:
        control = self._emulator.model.transport.congestion_control
        with self._emulator.inside(gpu):
            made = socket.socket()
        made.settimeout(self._connect_timeout_s)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, ALGORITHMS[control].encode())
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, PRIORITY_TOS)
        return made


def _open_window(end: socket.socket) -> None:
    """TCP's receive window starts at 64 kB and grows only as data arrives, which would hold back an incast's start."""
    end.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, 1)
    updated_at, *_, begins_at = _WINDOWS.unpack(end.getsockopt(socket.IPPROTO_TCP, _TCP_REPAIR_WINDOW, _WINDOWS.size))
    windows = _WINDOWS.pack(updated_at, *[OPEN_WINDOW_BYTES] * 3, begins_at)
    end.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR_WINDOW, windows)
    end.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, _REPAIR_OFF_QUIETLY)

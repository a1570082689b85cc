"""Sees the head of every payload frame, and every pause frame, that enters or leaves a namespace's ports."""

import array
import mmap
import socket
import struct
from collections.abc import Iterator

from zcube.testbed.emulation.links import FIRST_IFINDEX, PRIORITY_TOS
from zcube.testbed.model.pfc_frame import MAC_CONTROL

_ETH_P_ALL, _ETH_P_IP = 3, 0x0800
_SOL_PACKET, _PACKET_RX_RING, _PACKET_VERSION, _TPACKET_V2, _SO_ATTACH_FILTER = 263, 5, 10, 1, 26
_SLOT_BYTES, _BLOCK_BYTES = 128, 1 << 16
_SLOTS_PER_PORT = 512
_HEAD_BYTES = 60
# struct tpacket2_hdr and sockaddr_ll: status, length, where the frame is, its time, its interface, its direction
_SLOT = struct.Struct("=II4xH2xII12xi2xB")
_STATUS = struct.Struct("=I")
_FILLED = 1

_LOAD_HALF, _LOAD_BYTE, _AND, _JUMP_IF_EQUAL, _RETURN = 0x28, 0x30, 0x54, 0x15, 0x06
_FILTER = (  # classic BPF: operation, instructions to skip if true and if false, operand
    (_LOAD_HALF, 0, 0, 12),
    (_JUMP_IF_EQUAL, 4, 0, MAC_CONTROL),
    (_JUMP_IF_EQUAL, 0, 4, _ETH_P_IP),
    (_LOAD_BYTE, 0, 0, 15),
    (_AND, 0, 0, 0xFC),
    (_JUMP_IF_EQUAL, 1, 0, PRIORITY_TOS),
    (_RETURN, 0, 0, _HEAD_BYTES),
    (_RETURN, 0, 0, 0),
)

Sighting = tuple[int, bool, float, int, bytes]  # port, whether leaving, time.time(), length, first bytes


class Tap:
    """Reads frames from a ring buffer shared with the kernel, which takes no system call.

    A frame that leaves a port is seen after it has waited in that port's queue.
    """

    def __init__(self, ports: int) -> None:
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_ETH_P_ALL))
        program = array.array("B", b"".join(struct.pack("HBBI", *step) for step in _FILTER))
        self.socket.setsockopt(
            socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(_FILTER), program.buffer_info()[0])
        )
        size = ports * _SLOTS_PER_PORT * _SLOT_BYTES
        layout = struct.pack("IIII", _BLOCK_BYTES, size // _BLOCK_BYTES, _SLOT_BYTES, size // _SLOT_BYTES)
        self.socket.setsockopt(_SOL_PACKET, _PACKET_VERSION, _TPACKET_V2)
        self.socket.setsockopt(_SOL_PACKET, _PACKET_RX_RING, layout)
        self._ring = mmap.mmap(self.socket.fileno(), size)
        self._next = 0

    def read(self) -> Iterator[Sighting]:
        ring = self._ring
        while ring[self._next] & _FILLED:
            slot = self._next
            _, length, offset, seconds, nanoseconds, interface, kind = _SLOT.unpack_from(ring, slot)
            head = ring[slot + offset : slot + offset + _HEAD_BYTES]
            _STATUS.pack_into(ring, slot, 0)
            self._next = (slot + _SLOT_BYTES) % len(ring)
            if interface >= FIRST_IFINDEX:
                yield (
                    interface - FIRST_IFINDEX,
                    kind == socket.PACKET_OUTGOING,
                    seconds + nanoseconds / 1e9,
                    length,
                    head,
                )

"""The 802.1Qbb frame that pauses or resumes a port."""

import struct

from zcube.testbed.model.fabric import Fabric

MAC_CONTROL = 0x8808  # the EtherType of pause frames
LOSSLESS_PRIORITY = 3  # as is usual for RoCE

_PAUSE_ADDRESS = bytes.fromhex("0180c2000001")
_PFC_OPCODE = 0x0101
_LONGEST_PAUSE = 0xFFFF


def pfc_frame(fabric: Fabric, sender: int, pause: bool) -> bytes:
    """`sender` is the switch port that sends it."""
    node, number, _ = fabric.ports[sender]
    times = [_LONGEST_PAUSE if pause and priority == LOSSLESS_PRIORITY else 0 for priority in range(8)]
    source = struct.pack("!BBHH", 2, 1 + (node >> 16), node & 0xFFFF, number)
    fields = struct.pack("!HHH8H", MAC_CONTROL, _PFC_OPCODE, 1 << LOSSLESS_PRIORITY, *times)
    return (_PAUSE_ADDRESS + source + fields).ljust(60, b"\0")

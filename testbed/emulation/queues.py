"""Reads every port's queue over raw netlink sockets, which is about a hundred times faster than pyroute2."""

import socket
import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import FIRST_IFINDEX, HEADER_BYTES, QUEUE_HANDLE
from zcube.testbed.emulation.namespaces import inside
from zcube.testbed.emulation.netlink import route_socket
from zcube.testbed.errors import MachineError

COUNTERS = np.dtype([(name, "i8") for name in ("bytes", "frames", "drops", "queued_frames", "queued_bytes", "marks")])
Counters = NDArray[np.void]

_RTM_NEWQDISC, _RTM_GETQDISC, _DUMP_REQUEST, _TCA_STATS, _TCA_XSTATS = 36, 38, 0x301, 3, 4
_HEADER = struct.Struct("=IH10x")  # length, type
_QDISC = struct.Struct("=4xiI8x")  # interface index, handle
_ATTRIBUTE = struct.Struct("=HH")  # length, type
_STATS = struct.Struct("=QII12xII")  # as in COUNTERS
_RED_MARKS = struct.Struct("=12xI")
_REQUEST = struct.pack("=IHH28x", _HEADER.size + _QDISC.size, _RTM_GETQDISC, _DUMP_REQUEST)


class QueueReader:
    def __init__(self, emulator: Emulator, switches_only: bool = False) -> None:
        """With `switches_only`, NICs' counters read as zero."""
        self._fabric = emulator.fabric
        self._sockets = []
        self._skipped: dict[int, tuple[int, ...]] = {}
        for namespace, ports in emulator.ports_by_namespace().items():
            if switches_only and self._fabric.tier(ports[0]) == "nic":
                self._skipped |= dict.fromkeys(ports, (0,) * len(COUNTERS.descr))
                continue
            with inside(namespace):
                self._sockets.append(route_socket())

    def read(self) -> Counters:
        """The counters of every port. Fails if a port has lost its queue, since it would then be unshaped."""
        found = {index - FIRST_IFINDEX: stats for handle in self._sockets for index, stats in _dump(handle)}
        found |= self._skipped
        try:
            return np.array([found[port] for port in range(len(self._fabric.ports))], COUNTERS)
        except KeyError as missing:
            name = self._fabric.port_name(missing.args[0])
            raise MachineError(f"{name} has lost its queue, so its link no longer has a rate") from None


def payload_bytes(counters: Counters) -> NDArray[np.int64]:
    """What the ports have sent, without the headers."""
    return np.asarray(counters["bytes"] - HEADER_BYTES * counters["frames"])


def _dump(handle: socket.socket) -> Iterator[tuple[int, tuple[int, ...]]]:
    handle.send(_REQUEST)
    while True:
        data, start = handle.recv(65536), 0
        while start < len(data):
            length, kind = _HEADER.unpack_from(data, start)
            if kind != _RTM_NEWQDISC:
                return
            index, qdisc = _QDISC.unpack_from(data, start + _HEADER.size)
            if qdisc >> 16 == QUEUE_HANDLE:
                yield index, _stats(data, start + _HEADER.size + _QDISC.size, start + length)
            start += length


def _stats(data: bytes, offset: int, end: int) -> tuple[int, ...]:
    counters, marks = (), (0,)
    while offset < end:
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        if kind == _TCA_STATS:
            counters = _STATS.unpack_from(data, offset + _ATTRIBUTE.size)
        elif kind == _TCA_XSTATS:
            marks = _RED_MARKS.unpack_from(data, offset + _ATTRIBUTE.size)
        offset += (length + 3) & ~3
    return counters + marks

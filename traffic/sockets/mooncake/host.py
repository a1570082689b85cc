"""One GPU's Mooncake process: `python -m zcube.traffic.sockets.mooncake.host CONNECTION PATTERN ARENA_BYTES ADDRESS`.

The first two arguments are file descriptors. It does what the carrier asks over the connection, and imports little,
since there is one on every host.
"""

import ctypes
import mmap
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

_POLL_S = 0.002  # Mooncake has no way to wait for a transfer but to spin
_MAP_NORESERVE = 0x4000
_LISTENING = "0A"


class Target(NamedTuple):
    """One of a receiver's engines."""

    segment: str  # Mooncake's name for it
    arena: int  # the address of the memory that it takes writes into
    tcp_ports: list[int]


class Piece(NamedTuple):
    """What one leg carries: a part of the pattern, to a place in the receiver's arena."""

    number: int
    pattern_offset: int
    arena_offset: int  # of a page
    size_bytes: int


class _Host:
    """Each public method is a request. Its result is sent back with the request's name, unless it is None."""

    def __init__(self, pattern: int, arena_bytes: int, address: str) -> None:
        self._pattern = mmap.mmap(pattern, 0)
        self._arena = mmap.mmap(-1, arena_bytes, mmap.MAP_PRIVATE | _MAP_NORESERVE)  # only written pages take memory
        self._sender = _engine(address, self._pattern)
        self._receivers: list[Any] = []
        self.batches: dict[int, int] = {}  # Mooncake's id, by the number of each piece that is being sent

    def listen(self, address: str) -> Target:
        """An engine has one address, and the address picks the path. So each way into this GPU needs its own."""
        before = _listening_ports()
        self._receivers.append(engine := _engine(address, self._arena))
        segment = f"{address}:{engine.get_rpc_port()}"
        return Target(segment, _address_of(self._arena), sorted(_listening_ports() - before))

    def send(self, target: Target, piece: Piece) -> None:
        source, destination = _address_of(self._pattern) + piece.pattern_offset, target.arena + piece.arena_offset
        if not (batch := self._sender.transfer_submit_write(target.segment, source, destination, piece.size_bytes)):
            sys.exit(f"Mooncake refused a transfer to {target.segment}")
        self.batches[piece.number] = batch

    def verify(self, piece: Piece) -> int:
        _, pattern_offset, arena_offset, size_bytes = piece
        arrived = self._arena[arena_offset : arena_offset + size_bytes]
        if arrived != self._pattern[pattern_offset : pattern_offset + size_bytes]:
            sys.exit(f"the {size_bytes:,} bytes that arrived are not those that were sent")
        self._arena.madvise(mmap.MADV_DONTNEED, arena_offset, size_bytes)
        return piece.number

    def take_sent(self) -> list[int]:
        """The pieces that their receivers have acknowledged since the last call."""
        statuses = {number: self._sender.transfer_check_status(batch) for number, batch in self.batches.items()}
        if min(statuses.values(), default=0) < 0:
            sys.exit("Mooncake reports that a transfer failed")
        sent = [number for number, status in statuses.items() if status]
        for number in sent:
            del self.batches[number]
        return sent


def _engine(address: str, memory: mmap.mmap) -> Any:
    from mooncake.engine import TransferEngine

    engine = TransferEngine()
    if engine.initialize(address, "P2PHANDSHAKE", "tcp", "") or engine.register_memory(
        _address_of(memory), len(memory)
    ):
        sys.exit(f"Mooncake could not start on {address}")
    return engine


def _address_of(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _listening_ports() -> set[int]:
    rows = (row.split() for table in Path("/proc/self/net").glob("tcp*") for row in table.read_text().splitlines())
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}


def main(connection: Connection, pattern: int, arena_bytes: int, address: str) -> None:
    host = _Host(pattern, arena_bytes, address)
    while True:
        if connection.poll(_POLL_S if host.batches else None):
            request, *arguments = connection.recv()
            if (result := getattr(host, request)(*arguments)) is not None:
                connection.send((request, tuple(result) if isinstance(result, Target) else result))
        for number in host.take_sent():
            connection.send(("send", number))


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])

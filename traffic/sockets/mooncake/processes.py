"""Starts the hosts' Mooncake processes, gives them transfers, and has every receiver check its bytes."""

import itertools
import math
import mmap
import os
import random
import select
import socket
import struct
import time
from collections.abc import Callable, Iterable, Sequence
from multiprocessing.connection import Connection

from zcube.testbed.emulation.addresses import address, route_ends
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.host_processes import HostProcess
from zcube.testbed.emulation.hosts import leave_by
from zcube.testbed.emulation.processes import PATIENCE_S, batch
from zcube.testbed.emulation.sandbox import python_module
from zcube.testbed.errors import MachineError
from zcube.testbed.model.routing import Route
from zcube.traffic.sockets.mooncake.host import Piece, Target

_CHECK_INTERVAL_S = 0.2
_OFFSETS = 1 << 20  # each piece begins at a random one of these, so that one cannot pass for another
_MOST_WARM_UPS = 1 << 16
_SETTINGS = {
    "MC_FORCE_TCP": "1",
    "MC_TCP_ENABLE_CONNECTION_POOL": "1",  # connections last, as queue pairs do
    "MC_TCP_LANES_PER_PEER": "16",  # its most; a further leg on one route waits for a connection
    # Its own timeouts are meant for links that are thousands of times faster.
    "MC_TCP_STATUS_TIMEOUT_SEC": "3600",
    "MC_TCP_PROGRESS_TIMEOUT_SEC": "3600",
    "MC_LOG_LEVEL": "WARNING",
}


class MooncakeProcesses:
    """A Mooncake process on every GPU's host. `sizes` are the emulated bytes of all the transfers to come."""

    def __init__(self, emulator: Emulator, sizes: Sequence[int]) -> None:
        self.epoll = select.epoll()
        self.verified_bytes = 0
        self._emulator = emulator
        self._random, self._numbers = random.Random(0), itertools.count()
        self._pattern = os.memfd_create("pattern")
        with open(self._pattern, "wb", closefd=False) as file:
            file.writelines(self._random.randbytes(_OFFSETS) for _ in range(max(sizes, default=0) // _OFFSETS + 2))
        # No place in an arena is used twice. Each piece also wastes part of a page, and a transfer has at most 256.
        self._arena_bytes = sum(sizes) + (256 * len(sizes) + _MOST_WARM_UPS) * mmap.PAGESIZE
        self._arena_used = [0] * emulator.fabric.gpus
        self._processes: list[HostProcess] = []
        self._connections: list[Connection] = []
        self._gpus: dict[int, int] = {}  # by their connections' file descriptors
        self._targets: dict[tuple[str, int], Target] = {}  # by the receiver's address and the sender's NIC port
        self._routed: set[tuple[int, str]] = set()  # senders, with the targets that they have routing rules for
        self._unverified: dict[int, tuple[Piece, int, int]] = {}  # by number: each with its sender and its receiver
        self._unsent: set[int] = set()
        self._sent: list[int] = []
        self._listening: list[Target] = []
        for gpu in range(emulator.fabric.gpus):
            self._start_host(gpu)

    def warm_up(self, routes: Iterable[Route]) -> None:
        """Have each route's engines meet and connect, so that its first transfer does not wait for that."""
        for route in itertools.islice(routes, _MOST_WARM_UPS):
            self.send(route, 1)
            self.hear(self.epoll.poll(0))  # a host whose answers pile up takes no more requests
        self.wait_until_verified()
        self.take_sent()
        self.verified_bytes = 0

    def send(self, route: Route, size_bytes: int) -> int:
        """Returns a number, which `take_sent` gives once the receiver has acknowledged the last byte."""
        fabric = self._emulator.fabric
        src, dst = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
        target = self._target(route, src, dst)
        piece = Piece(next(self._numbers), self._random.randrange(_OFFSETS), self._arena_used[dst], size_bytes)
        self._arena_used[dst] += math.ceil(size_bytes / mmap.PAGESIZE) * mmap.PAGESIZE
        self._unverified[piece.number] = piece, src, dst
        self._unsent.add(piece.number)
        self._ask(src, "send", target, piece)
        return piece.number

    def take_sent(self) -> list[int]:
        sent, self._sent = self._sent, []
        return sent

    def hear(self, events: Iterable[tuple[int, int]]) -> None:
        """Take the answers for which `epoll` has given these events."""
        for gpu in (self._gpus[descriptor] for descriptor, _ in events):
            try:
                request, result = self._connections[gpu].recv()
            except (EOFError, ConnectionError):
                raise self._death_of(gpu) from None
            if request == "listen":
                self._listening.append(Target(*result))
            elif request == "send":
                self._unsent.remove(result)
                self._sent.append(result)
                piece, _, dst = self._unverified[result]
                self._ask(dst, "verify", piece)
            else:
                self.verified_bytes += self._unverified.pop(result)[0].size_bytes

    def check(self) -> None:
        for process in self._processes:
            process.check()

    def hung(self, waited_s: float) -> MachineError:
        """The error for when no answer has come for so long. It names the process that has owed one longest."""
        piece, src, dst = next(iter(self._unverified.values()))
        fabric = self._emulator.fabric
        if piece.number in self._unsent:
            return self._processes[src].failure(f"finished no transfer to {fabric.names[dst]} in {waited_s:.0f} s")
        return self._processes[dst].failure(f"did not check what had arrived within {waited_s:.0f} s")

    def wait_until_verified(self) -> None:
        self._wait(lambda: not self._unverified, lambda: self.hung(PATIENCE_S))

    def stop(self) -> None:
        for process in self._processes:
            process.kill()

    def _start_host(self, gpu: int) -> None:
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", round(PATIENCE_S), 0))
        with theirs:
            arguments = (theirs.fileno(), self._pattern, self._arena_bytes, address(gpu))
            command = python_module("zcube.traffic.sockets.mooncake.host", *map(str, arguments))
            environment, descriptors = _SETTINGS | dict(os.environ), (theirs.fileno(), self._pattern)
            self._processes.append(
                HostProcess(self._emulator, gpu, "Mooncake", command, environment, pass_fds=descriptors)
            )
        self._connections.append(connection := Connection(ours.detach()))
        self._gpus[connection.fileno()] = gpu
        self.epoll.register(connection, select.EPOLLIN)

    def _target(self, route: Route, src: int, dst: int) -> Target:
        """Mooncake cannot be told which NIC port to leave by. So each has its own target, known by its TCP ports."""
        fabric = self._emulator.fabric
        (_, destination), exit_port = route_ends(fabric, route), route.exit_port(fabric)
        if (destination, exit_port) not in self._targets:
            self._ask(dst, "listen", destination)
            self._wait(lambda: self._listening, lambda: self._processes[dst].failure("did not start"))
            self._targets[destination, exit_port] = self._listening.pop()
        target = self._targets[destination, exit_port]
        usual_exit = self._emulator.forwarding.default_exits.get(route.entry_port(fabric))
        if exit_port != usual_exit and (src, target.segment) not in self._routed:
            self._routed.add((src, target.segment))
            with self._emulator.inside(src):
                batch("ip", (leave_by(exit_port, destination, tcp_port) for tcp_port in target.tcp_ports))
        return target

    def _ask(self, gpu: int, *request: object) -> None:
        try:
            self._connections[gpu].send(request)
        except BlockingIOError:
            raise self._processes[gpu].failure(f"took no request for {PATIENCE_S:.0f} s") from None
        except ConnectionError:
            raise self._death_of(gpu) from None

    def _wait(self, done: Callable[[], object], failure: Callable[[], MachineError]) -> None:
        heard_s = time.monotonic()
        while not done():
            if events := self.epoll.poll(_CHECK_INTERVAL_S):
                self.hear(events)
                heard_s = time.monotonic()
            else:
                self.check()
                if time.monotonic() > heard_s + PATIENCE_S:
                    raise failure()

    def _death_of(self, gpu: int) -> MachineError:
        process = self._processes[gpu]
        self._emulator.daemons.wait_until(lambda: not process.running(), f"{process.name} to end")
        process.check()
        return process.failure("ended")

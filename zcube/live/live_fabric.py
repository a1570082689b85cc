"""A running emulated fabric, and what a user can do to it. It lives in a sandbox, and answers in plain data."""

import itertools
import subprocess
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from zcube.controllers.openflow import process
from zcube.controllers.policies.policy import Policy
from zcube.live.rules import read_rules
from zcube.live.setup import LiveSetup
from zcube.testbed.emulation import cables
from zcube.testbed.emulation.addresses import address
from zcube.testbed.emulation.capture import Capture
from zcube.testbed.emulation.pfc.agent import start_agent
from zcube.testbed.emulation.queues import QueueReader
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import InputError, MachineError, suggest
from zcube.testbed.io.output import write_bytes
from zcube.testbed.io.units import parse_size
from zcube.testbed.model.events import cables_named
from zcube.testbed.model.fabric import cable_of, parse_gpu, peer
from zcube.testbed.model.job import Job
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.playback import Playback
from zcube.testbed.model.routing import Route
from zcube.testbed.model.scale import Scale
from zcube.testbed.model.workload import NamedWorkload, Transfer
from zcube.traffic.sockets.probe import MAX_SIGHTINGS, trace
from zcube.traffic.sockets.queue_pairs import Pool
from zcube.traffic.sockets.sender import SocketCarrier
from zcube.traffic.workloads.common.schedule import Schedule

MAX_BURST_BYTES = 10**10
_PATIENCE_S = 10.0


class LiveFabric:
    def __init__(self, setup: LiveSetup) -> None:
        self._setup = setup
        self.emulator = setup.build(setup.policy, setup.model)
        self.fabric = self.emulator.fabric
        self._agent = start_agent(self.emulator) if setup.model.transport.pfc else None
        self._reader, self._pool = QueueReader(self.emulator), Pool(self.emulator)
        self._down: frozenset[int] = frozenset()
        self._sender = ThreadPoolExecutor(1)
        self._bursts = 0
        self._closing = False
        self._capture: tuple[Capture, Path] | None = None

    def check(self) -> None:
        """Raise any error that has happened in the background."""
        if isinstance(self.emulator.control, process.UsersController):
            self.emulator.control.said()
        self.emulator.daemons.check()

    def routes(self, src: object, dst: object) -> list[Route]:
        return self._router().candidates(*self._pair(src, dst))

    def trace(self, src: object, dst: object, timeout_s: float = 2.0) -> list[dict[str, Any]]:
        found = []
        for route in self.routes(src, dst):
            seen = trace(self.emulator, route, timeout_s)
            chain = self._one_copy(seen.ports, self.fabric.far_node(route.ports[-1]))
            found.append(
                {
                    "path": Route(chain).nodes(self.fabric) if chain else route.nodes(self.fabric)[:1],
                    "ports": list(map(self.fabric.port_name, chain)),
                    "copied": len(chain) < len(seen.ports),
                    "delivered": seen.delivered,
                    "looped": len(seen.ports) >= MAX_SIGHTINGS or len(set(seen.ports)) < len(seen.ports),
                    "planned": route.nodes(self.fabric),
                    "as_planned": seen.ports == route.ports,
                    "address": address(
                        self.fabric.far_node(route.ports[-1]), route.entry_port(self.fabric), route.lane
                    ),
                }
            )
        return found

    def ping(self, src: object, dst: object) -> bool:
        for route in self.routes(src, dst):
            sender, receiver = self.fabric.ports[route.ports[0]], self.fabric.ports[peer(route.ports[-1])]
            source, goal = (address(end.node, end.number, route.lane) for end in (sender, receiver))
            if not self.run(f"g{sender.node}", ["ping", "-n", "-c", "1", "-W", "2", "-I", source, goal]).returncode:
                return True
        return False

    def run(self, node: str, command: Sequence[str], timeout_s: float = 60.0) -> "subprocess.CompletedProcess[str]":
        try:
            with self.emulator.inside(self._node(node)):
                return subprocess.run(
                    command, capture_output=True, text=True, timeout=timeout_s, stdin=subprocess.DEVNULL
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"{node}: {error}") from error

    def rules(self, switch: str) -> list[dict[str, Any]]:
        if (node := self._node(switch)) < self.fabric.gpus:
            raise InputError(f"{switch} is a GPU; name a switch, such as {self.fabric.switches[0].name}")
        return read_rules(self.emulator, node)

    def ports(self) -> list[dict[str, Any]]:
        return [
            {
                "port": self.fabric.port_name(port),
                "to": self.fabric.names[self.fabric.far_node(port)],
                "sent_bytes": int(counters["bytes"]),
                "queued_bytes": int(counters["queued_bytes"]),
                "drops": int(counters["drops"]),
                "pauses": self.emulator.pause_counts[port],
            }
            for port, counters in enumerate(self._reader.read())
        ]

    def start_burst(self, pairs: Sequence[tuple[object, object]], size: object) -> "Future[list[dict[str, Any]]]":
        """Bursts run one after another. Sizes and times are as emulated, not scaled to a real fabric's."""
        if (size_bytes := parse_size(size)) > MAX_BURST_BYTES:
            raise InputError(f"{size} would take very long: a burst's size is as emulated, so try 5MB")
        transfers = [Transfer(self._bursts + n, *self._pair(*pair), size_bytes) for n, pair in enumerate(pairs)]
        if inside := next((sent for sent in transfers if self.fabric.same_server(sent.src, sent.dst)), None):
            raise InputError(f"g{inside.src} and g{inside.dst} share a server, and would use NVLink; pick others")
        self._bursts += len(transfers)
        return self._sender.submit(self._send, transfers)

    def burst(self, pairs: Sequence[tuple[object, object]], size: object) -> list[dict[str, Any]]:
        return self.start_burst(pairs, size).result()

    def set_failed(self, name: str, failed: bool) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError("name a switch (leaf1), a port (g0-eth1) or a link (leaf1-leaf2)")
        named = cables_named(self.fabric, name)
        before, self._down = self._down, self._down | named if failed else self._down - named
        if before != self._down:
            cables.set_down(self.emulator, before, self._down)

    def start_capture(self, where: str, file: Path) -> None:
        if self._capture:
            raise InputError("a capture is running; stop it first")
        if file.exists():
            raise InputError(f"{file} exists; give a new file")
        if not file.parent.is_dir():
            raise InputError(f"{file.parent}: no such folder")
        node = self._node(where.partition("-")[0])
        named = cables_named(self.fabric, where) if "-" in where else None
        ports = [port for port in self.fabric.ports_of[node] if named is None or cable_of(port) in named]
        self._capture = Capture(self.emulator, ports), file

    def stop_capture(self) -> tuple[Path, int] | None:
        """Returns the file and its number of frames, or None if no capture was running."""
        if not self._capture:
            return None
        (capture, file), self._capture = self._capture, None
        try:
            write_bytes(file, capture.stop())
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from error
        return file, len(capture.frames)

    def controller_output(self) -> list[str]:
        return self.emulator.daemons.output(process.NAME) if self._setup.users_controller else []

    def close(self) -> None:
        self._closing = True
        self._sender.shutdown(cancel_futures=True)
        if self._agent:
            self._agent.stop()
        self.emulator.stop()

    def _router(self) -> Policy:
        """A user's controller is not known to have detours, so its hosts keep to the planned addresses."""
        return self._setup.policy if self._setup.users_controller else self._setup.policy.without(self._down)

    def _one_copy(self, ports: tuple[int, ...], dst: int) -> tuple[int, ...]:
        """The ports of one copy of a flooded packet: the first to arrive, or else the last that was seen."""
        fabric = self.fabric
        if all(fabric.far_node(a) == fabric.ports[b].node for a, b in itertools.pairwise(ports)):
            return ports
        chain = [next((port for port in ports if fabric.far_node(port) == dst), ports[-1])]
        while earlier := [
            port for port in ports[: ports.index(chain[0])] if fabric.far_node(port) == fabric.ports[chain[0]].node
        ]:
            chain.insert(0, earlier[0])
        return tuple(chain)

    def _send(self, transfers: list[Transfer]) -> list[dict[str, Any]]:
        def watch() -> None:
            if self._closing:
                raise MachineError("the emulator was closed")

        rate = self._setup.model.rate_scale
        queue_pairs = max(2, len(self.fabric.ports_of[0]))
        schedule = Schedule(tuple((0.0, transfer) for transfer in transfers))
        job = Job(self._router(), (NamedWorkload(schedule, queue_pairs),), seed=1, nvlink_bps=float("inf"))
        playback = Playback(job, SocketCarrier(self._pool, Scale(rate, rate), watch, _PATIENCE_S, skip_idle=True))
        try:
            playback.run()
        except MachineError:
            self.emulator.daemons.check()  # otherwise the network is at fault, and what did not arrive says so
        outcomes = {outcome.transfer: outcome for outcome in playback.outcomes}
        return [self._described(outcomes.get(sent) or Outcome(sent, 0.0, True), rate) for sent in transfers]

    def _described(self, outcome: Outcome, stretch: float) -> dict[str, Any]:
        transfer = outcome.transfer
        return {
            "src": f"g{transfer.src}",
            "dst": f"g{transfer.dst}",
            "bytes": transfer.size_bytes,
            "time_s": outcome.completion_s and outcome.completion_s * stretch,
        }

    def _pair(self, src: object, dst: object) -> tuple[int, int]:
        source, destination = (parse_gpu(name, self.fabric.gpus) for name in (src, dst))
        if source == destination:
            raise InputError("give two different GPUs, such as g0 g1")
        return source, destination

    def _node(self, name: str) -> int:
        for names in (self.fabric.names, self.fabric.own_names):
            if name.lower() in (lowered := [known.lower() for known in names]):
                return lowered.index(name.lower())
        raise InputError(f"there is no GPU or switch {name!r:.40}; {suggest(name, self.fabric.names):.200}")


def serve(caller: Caller, setup: LiveSetup) -> None:
    """Carries out each method that the caller asks for, until it closes the fabric."""
    live, method = LiveFabric(setup), ""
    caller.answer(None)
    while method != "close":
        method, arguments = caller.request()
        try:
            if method not in ("close", "controller_output", "stop_capture"):
                live.check()
            caller.answer(getattr(live, method)(*arguments))
        except Exception as error:  # a wrong argument must not end the emulator
            caller.answer(error)

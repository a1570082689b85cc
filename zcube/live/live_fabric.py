"""A running emulated fabric, and what a user can do to it. It lives in a sandbox, and answers in plain data."""

import itertools
import subprocess
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from zcube.controllers.openflow import process
from zcube.controllers.openflow.choice import find_app
from zcube.live.bursts import Bursts
from zcube.live.rules import read_rules
from zcube.live.setup import LiveSetup
from zcube.live.terminals import leave_card
from zcube.live.traces import trace_route
from zcube.testbed.emulation import cables
from zcube.testbed.emulation.addresses import route_ends
from zcube.testbed.emulation.capture import Capture
from zcube.testbed.emulation.pfc.agent import start_agent
from zcube.testbed.emulation.queues import QueueReader
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import InputError, suggest
from zcube.testbed.io.output import write_bytes
from zcube.testbed.io.units import parse_size
from zcube.testbed.model.events import Change, cables_named
from zcube.testbed.model.fabric import cable_of, parse_gpu
from zcube.testbed.model.observer import ChangeApplied
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.routing import Route
from zcube.testbed.model.workload import Transfer

MAX_BURST_BYTES = 10**10


class LiveFabric:
    """The shell and its page may use it at the same time."""

    def __init__(self, caller: Caller, setup: LiveSetup, watched: bool = False) -> None:
        """If it is `watched`, the updates of `pfc_agent` must be taken regularly."""
        self.setup = setup
        self.emulator = emulator = setup.build(setup.policy, setup.model)
        self.fabric = fabric = emulator.fabric
        self.pfc_agent = start_agent(emulator, updates=watched) if setup.model.transport.pfc else None
        self.bursts = Bursts(emulator, setup.policy)
        self._reader = QueueReader(emulator)
        self._faults: set[frozenset[int]] = set()  # the cables of each part that has been failed
        self._changing = threading.Lock()
        self._transfer_ids = itertools.count()
        self._capture: tuple[Capture, Path] | None = None
        if isinstance(emulator.control, process.RemoteController):
            caller.share(emulator.control.listener)
            emulator.control.settle(frozenset())  # only now can the controller hear the switches
        switches_apart = emulator.switch_namespaces
        leave_card(setup.name, {name: node < fabric.gpus or switches_apart for node, name in enumerate(fabric.names)})

    def check(self) -> None:
        """Raise any error that has happened in the background. An InputError is the user's app's, and not fatal."""
        if isinstance(self.emulator.control, process.UsersController):
            self.emulator.control.check()
        self.emulator.daemons.check()

    def check_switches(self) -> None:
        """As `check`, but leave the errors of a user's app to be told by that."""
        self.emulator.daemons.check(but=process.NAME if self.setup.controller.apps else None)

    def routes(self, src: object, dst: object) -> list[Route]:
        """A user's controller is not known to have detours, so with one these are the planned routes."""
        router = self.setup.policy if self.setup.controller.is_users else self.bursts.router
        return router.candidates(*self._pair(src, dst))

    def usable_routes(self, src: object, dst: object) -> list[Route]:
        """Those that a burst would take now."""
        return self.bursts.router.candidates(*self._pair(src, dst))

    def trace(self, src: object, dst: object, timeout_s: float = 2.0) -> list[dict[str, Any]]:
        return [trace_route(self.emulator, route, timeout_s) for route in self.routes(src, dst)]

    def ping(self, src: object, dst: object, timeout_s: float = 2.0) -> bool:
        for route in self.usable_routes(src, dst):
            sender, (source, goal) = route.nodes(self.fabric)[0], route_ends(self.fabric, route)
            command = ["ping", "-n", "-c", "1", "-W", str(timeout_s), "-I", source, goal]
            if not self.run(sender, command, timeout_s + 10).returncode:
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

    def start_burst(self, pairs: Sequence[tuple[object, object]], size: object) -> Future[list[Outcome]]:
        """Sizes and times are as emulated, not scaled to a real fabric's."""
        if (size_bytes := parse_size(size)) > MAX_BURST_BYTES:
            raise InputError(f"{size} would take very long: a burst's size is as emulated, so try 5MB")
        gpus = [self._pair(*pair) for pair in pairs]
        if inside := next((pair for pair in gpus if self.fabric.same_server(*pair)), None):
            raise InputError(f"g{inside[0]} and g{inside[1]} share a server, and would use NVLink; pick others")
        return self.bursts.start([Transfer(next(self._transfer_ids), *pair, size_bytes) for pair in gpus])

    def burst(self, pairs: Sequence[tuple[object, object]], size: object) -> list[dict[str, Any]]:
        names = self.fabric.names
        return [
            {"src": names[sent.src], "dst": names[sent.dst], "bytes": sent.size_bytes, "time_s": outcome.completion_s}
            for outcome in self.start_burst(pairs, size).result()
            for sent in [outcome.transfer]
        ]

    def set_failed(self, name: str, failed: bool) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError("name a switch (leaf1), a port (g0-eth1) or a link (leaf1-leaf2)")
        named = cables_named(self.fabric, name)
        what, began_s = f"{'-'.join(name.split())} {'down' if failed else 'up'}", time.monotonic()
        with self._changing:
            before, self._faults = _cables(self._faults), _with_part(self._faults, named, failed)
            if (down := _cables(self._faults)) == before:
                return
            try:
                cables.set_down(self.emulator, before, down)
            except InputError as error:
                raise InputError(f"{what}, but {error}") from error
            finally:  # the cables have changed, even if the wait for the controller was cut short
                self._follow(Change(began_s, what, down, {}, restarts_controller=False))

    def reload(self, apps: Sequence[str] = ()) -> None:
        """Start the controller again. A user's apps are read anew, or replaced by `apps`, and the rules are cleared."""
        control = self.emulator.control
        with self._changing:
            if isinstance(control, process.UsersController):
                control.reload(tuple(map(find_app, apps)) or control.apps, _cables(self._faults))
                return
            if apps or not isinstance(control, process.Controller | process.RemoteController):
                raise InputError("the shell is not running an app of yours; that needs --controller FILE.py")
            control.restart()
            control.settle(_cables(self._faults))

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
        return self.emulator.daemons.output(process.NAME) if self.setup.controller.apps else []

    def close(self) -> None:
        self.bursts.close()
        if self.pfc_agent:
            self.pfc_agent.stop()
        self.emulator.stop()

    def _follow(self, change: Change) -> None:
        """Reroute the bursts. A user's controller chooses the way, so its hosts only avoid their own dead ports."""
        avoided = change.down
        if self.setup.controller.is_users:
            avoided = frozenset(cable for cable in avoided if self.fabric.tier(2 * cable) != "fabric")
        self.bursts.observer.observe(ChangeApplied(change, []))
        self.bursts.router = self.setup.policy.without(avoided)

    def _pair(self, src: object, dst: object) -> tuple[int, int]:
        source, destination = self._gpu(src), self._gpu(dst)
        if source == destination:
            raise InputError(f"give two different GPUs, such as {' '.join(self.fabric.names[:2])}")
        return source, destination

    def _gpu(self, name: object) -> int:
        if not self.fabric.hosts or isinstance(name, int):
            return parse_gpu(name, self.fabric.gpus)
        if (node := self._node(str(name))) >= self.fabric.gpus:
            raise InputError(f"{name} is a switch; name a host, such as {self.fabric.names[0]}")
        return node

    def _node(self, name: str) -> int:
        for names in (self.fabric.names, self.fabric.own_names):
            if name.lower() in (lowered := [known.lower() for known in names]):
                return lowered.index(name.lower())
        raise InputError(f"there is no GPU or switch {name!r:.40}; {suggest(name, self.fabric.names):.200}")


def _with_part(faults: set[frozenset[int]], part: frozenset[int], failed: bool) -> set[frozenset[int]]:
    """After what was failed is repaired, a cable stays down if another failed part has it too."""
    if failed:
        return faults | {part}
    return faults - {part} if part in faults else {fault - part for fault in faults}


def _cables(faults: set[frozenset[int]]) -> frozenset[int]:
    return frozenset[int]().union(*faults)


def paired(senders: str, receivers: str) -> list[tuple[str, str]]:
    """The pairs of a burst, from two lists with commas: one receiver for all, or one for each sender."""
    sources, destinations = senders.split(","), receivers.split(",")
    if len(destinations) not in (1, len(sources)):
        raise InputError("give one receiver, or one for each sender")
    return [(src.strip(), dst.strip()) for src, dst in zip(sources, destinations * len(sources), strict=False)]


def serve(caller: Caller, setup: LiveSetup) -> None:
    """Carries out each method that the caller asks for, until it closes the fabric."""
    live, method = LiveFabric(caller, setup), ""
    caller.answer(None)
    while method != "close":
        method, arguments = caller.request()
        try:
            if method not in ("close", "controller_output", "stop_capture", "reload"):
                live.check()
            caller.answer(getattr(live, method)(*arguments))
        except Exception as error:  # a wrong argument must not end the emulator
            caller.answer(error)

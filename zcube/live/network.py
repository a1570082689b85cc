"""A live fabric, driven from outside its sandbox. This class is public: add methods, but never change one."""

import os
import shlex
import socket
import subprocess
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from zcube.live.relay import start_relay
from zcube.testbed.errors import InputError, MachineError

Gpu = int | str
File = str | os.PathLike[str]

DEFAULT_RATE_SCALE = 20_000


class Network:
    """A running fabric, for testing a controller or a topology. Use it in a `with` block.

    `controller` is a file with your own os-ken or Ryu app, a list of such files, or "remote,port=6653". In place of a
    `spec`, `topo` and `custom` name a topology as Mininet does. Links run at 1/`rate_scale` of their real rate, and
    sizes and times here are as emulated. With your own controller, `addresses` may name a CSV file that gives each NIC
    port its IP address, in the columns `gpu`, `port` and `address`.
    """

    def __init__(
        self,
        spec: str | None = None,
        *,
        controller: File | Sequence[File] | None = None,
        engine: str = "ovs",
        policy: str | None = None,
        pfc: bool = False,
        rate_scale: float = DEFAULT_RATE_SCALE,
        plugins: Sequence[File] = (),
        real_arp: bool = False,
        topo: str | None = None,
        custom: File | None = None,
        addresses: File | None = None,
    ) -> None:
        from zcube.live.setup import LiveOptions, set_up
        from zcube.testbed.emulation.sandbox import Sandbox
        from zcube.testbed.plugins.registry import using_plugins

        apps = [controller] if isinstance(controller, str | os.PathLike) else controller or []
        apps = list(filter(None, apps))
        topo_file, address_file = (Path(file) if file else None for file in (custom, addresses))
        with using_plugins(plugins):
            setup = set_up(
                LiveOptions(spec, engine, policy, pfc, rate_scale, apps, real_arp, topo, topo_file, address_file)
            )
        for warning in setup.warnings:
            warnings.warn(warning, stacklevel=2)
        from zcube.live.live_fabric import serve  # it loads Mininet, which only Linux can

        fabric = setup.policy.fabric
        self.gpus: list[str] = list(fabric.names[: fabric.gpus])
        self.switches: list[str] = list(fabric.names[fabric.gpus :])
        with ExitStack() as stack:

            def relay(listener: socket.socket) -> None:
                start_relay(listener, setup.controller.remote_ports)
                stack.callback(listener.shutdown, socket.SHUT_RDWR)

            self._ask = stack.enter_context(Sandbox(relay).open())
            self._ask((serve, (setup,), {}))
            self._open: ExitStack | None = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the fabric and every program on it. Leaving the `with` block does this."""
        if self._open:
            with self._open, suppress(MachineError):
                self._call("close")
            self._open = None

    def ping(self, src: Gpu, dst: Gpu) -> bool:
        """Whether an echo comes back, over any of the pair's paths."""
        return bool(self._call("ping", src, dst))

    def trace(self, src: Gpu, dst: Gpu) -> list[dict[str, Any]]:
        """For each of the pair's paths, what a packet did: `path`, `ports`, `delivered`, `looped`, `as_planned`."""
        return list(self._call("trace", src, dst))

    def burst(self, pairs: Sequence[tuple[Gpu, Gpu]], size: int | str = "1MB") -> list[dict[str, Any]]:
        """Send between all the pairs at once, and wait. `time_s` is None for what did not arrive."""
        return list(self._call("burst", list(pairs), size))

    def rules(self, switch: str) -> list[dict[str, Any]]:
        """The switch's rules, each with `priority`, `match`, `action` and `packets`."""
        return list(self._call("rules", switch))

    def ports(self) -> dict[str, dict[str, Any]]:
        """Each port, by name, with `to`, `sent_bytes`, `queued_bytes`, `drops` and `pauses`."""
        return {port.pop("port"): port for port in self._call("ports")}

    def fail(self, name: str) -> None:
        """Take down a switch (`leaf1`), a port (`g0-eth1`) or a link (`leaf1-leaf2`), and wait for the controller."""
        self._call("set_failed", name, True)

    def repair(self, name: str) -> None:
        """Bring back what `fail` took down, and wait for the controller."""
        self._call("set_failed", name, False)

    def reload(self, *apps: File) -> None:
        """Clear the rules and start your controller again: from its files as they are now, or from these."""
        self._call("reload", [os.path.abspath(app) if os.path.exists(app) else str(app) for app in apps])

    def run(self, node: str, command: str | Sequence[str], timeout_s: float = 60) -> "subprocess.CompletedProcess[str]":
        """Run a program in a node's network namespace. No shell is involved."""
        words = shlex.split(command) if isinstance(command, str) else list(command)
        if not words:
            raise InputError("the command is empty")
        done: subprocess.CompletedProcess[str] = self._call("run", node, words, timeout_s)
        return done

    @contextmanager
    def capture(self, where: str, file: File) -> Iterator[None]:
        """Record a port or a node, during the block, into a new pcap file."""
        self._call("start_capture", where, Path(file).absolute())
        try:
            yield
        finally:
            self._call("stop_capture")

    def controller_output(self) -> list[str]:
        """What your own controller has printed and logged."""
        return list(self._call("controller_output"))

    def _call(self, method: str, *arguments: object) -> Any:
        if not self._open:
            raise InputError("this network has been closed")
        return self._ask((method, arguments))

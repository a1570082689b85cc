"""Runs an OpenFlow app in a process of its own, and reads what it has confirmed."""

import pickle
from pathlib import Path

from testbed.emulation import ovs
from testbed.emulation.processes import RUN_DIR, Daemons
from testbed.emulation.sandbox import python_module
from testbed.errors import MachineError

PORT = 6653  # on the sandbox's own loopback
NAME = "the controller"


class Controller:
    """The `ControlPlane` of the `ovs` engine."""

    def __init__(self, daemons: Daemons, briefing: object, app: str = "controllers.app") -> None:
        """`briefing` is all that the app is told: for ours, the policy's paths."""
        self._daemons = daemons
        file = RUN_DIR / "briefing.pickle"
        file.write_bytes(pickle.dumps(briefing))
        self._command = python_module(app, str(file), str(PORT))
        daemons.start(NAME, self._command)

    def wait_until_listening(self) -> None:
        """A switch that finds no controller backs off, so this comes before the switches."""
        listening = f":{PORT:04X} 00000000:0000 0A"
        self._daemons.wait_until(lambda: listening in Path("/proc/net/tcp").read_text(), "the controller to listen")

    def restart(self) -> None:
        self._daemons.stop(NAME)
        self._daemons.start(NAME, self._command)

    def expect(self, down: frozenset[int]) -> None:
        """The app is told nothing: it hears from the switches."""

    def settle(self, down: frozenset[int]) -> None:
        self._daemons.wait_until(lambda: self._routes_round(down), "every switch to confirm its rules")
        ovs.forget_cached_flows()

    def said(self) -> list[str]:
        lines = self._daemons.output(NAME)
        if errors := [line for line in lines if line.startswith("error")]:
            raise MachineError(f"the controller reports an {errors[0]}")
        return lines

    def _routes_round(self, down: frozenset[int]) -> bool:
        latest = next((line for line in reversed(self.said()) if line.startswith(("ready", "busy"))), "")
        return latest.split() == ["ready", *map(str, sorted(down))]

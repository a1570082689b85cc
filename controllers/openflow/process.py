"""Runs an OpenFlow app in a process of its own, and reads what it has confirmed."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from zcube.testbed.emulation import ovs
from zcube.testbed.emulation.processes import RUN_DIR, Daemons
from zcube.testbed.emulation.sandbox import python_module
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.model.fabric import Fabric

PORT = 6653  # on the sandbox's own loopback
NAME = "the controller"
STATUS_FILE = RUN_DIR / "controller.status"


class Briefing(NamedTuple):
    """What the process that runs a user's app is told: the app's file, and how many switches to wait for."""

    file: Path
    switches: int


class Controller:
    """The `ControlPlane` of the `ovs` engine."""

    def __init__(self, daemons: Daemons, briefing: object, app: str = "zcube.controllers.openflow.app") -> None:
        """Start the app. `briefing` is all that it is told; for the built-in app, that is the policy's paths."""
        self._daemons = daemons
        file = RUN_DIR / "briefing.pickle"
        file.write_bytes(pickle.dumps(briefing))
        self._command = python_module(app, str(file), str(PORT))
        daemons.start(NAME, self._command)

    def wait_until_listening(self) -> None:
        """Call this before starting the switches, because a switch that finds no controller waits before it retries."""
        listening = f":{PORT:04X} 00000000:0000 0A"
        self._daemons.wait_until(lambda: listening in Path("/proc/net/tcp").read_text(), "the controller to listen")

    def restart(self) -> None:
        self._daemons.stop(NAME)
        self._daemons.start(NAME, self._command)

    def expect(self, down: frozenset[int]) -> None:
        """Do nothing, because the app learns of dead ports from the switches."""

    def settle(self, down: frozenset[int]) -> None:
        self._daemons.wait_until(lambda: self._rules_avoid(down), "every switch to confirm its rules")
        ovs.forget_cached_flows()

    def said(self) -> list[str]:
        lines = self._daemons.output(NAME)
        if errors := [line for line in lines if line.startswith("error")]:
            raise MachineError(f"the controller reports an {errors[0]}")
        return lines

    def _rules_avoid(self, down: frozenset[int]) -> bool:
        latest = next((line for line in reversed(self.said()) if line.startswith(("ready", "busy"))), "")
        return latest.split() == ["ready", *map(str, sorted(down))]


class UsersController(Controller):
    """The `ControlPlane` when the app is the user's. Whatever goes wrong with it is the app's fault."""

    def __init__(self, daemons: Daemons, file: Path, fabric: Fabric) -> None:
        self._fabric, self._file = fabric, file
        self._errors_told = 0
        STATUS_FILE.touch()
        super().__init__(daemons, Briefing(file, len(fabric.switches)), "zcube.controllers.openflow.user_app")

    def wait_until_listening(self) -> None:
        with self._blamed():
            super().wait_until_listening()

    def settle(self, down: frozenset[int]) -> None:
        with self._blamed():
            super().settle(down)

    def said(self) -> list[str]:
        """The status lines of the user's app so far. A new error among them is raised, but only once."""
        lines = STATUS_FILE.read_text().splitlines()
        errors = [line.removeprefix("error ") for line in lines if line.startswith("error")]
        if untold := errors[self._errors_told :]:
            self._errors_told = len(errors)
            raise InputError(untold[0])
        return lines

    def _rules_avoid(self, down: frozenset[int]) -> bool:
        ports = sum(self._fabric.tier(2 * cable + end) != "nic" for cable in down for end in (0, 1))
        return [line for line in self.said() if line.startswith("ready")][-1:] == [f"ready {ports}"]

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except MachineError as error:
            self.said()
            raise InputError(f"{self._file.name}: {error}; does the app end itself, or loop for ever?") from error

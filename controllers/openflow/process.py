"""Runs an OpenFlow app in a process of its own, and reads what it has confirmed."""

import pickle
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zcube.controllers.openflow.briefing import STATUS_FILE, UsersApps
from zcube.controllers.openflow.choice import OPENFLOW_PORT
from zcube.testbed.emulation import ovs
from zcube.testbed.emulation.processes import RUN_DIR, Daemons
from zcube.testbed.emulation.sandbox import python_module
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.model.fabric import Fabric

PORT = OPENFLOW_PORT  # on the sandbox's own loopback
NAME = "the controller"

_BRIEFING_FILE = RUN_DIR / "briefing.pickle"
_RETRY_S = 1.0  # after which a switch connects again
_REACTION_S = 0.3  # that a remote controller is given after a change


class Controller:
    """The `ControlPlane` of the `ovs` engine."""

    def __init__(self, daemons: Daemons, briefing: object, app: str = "zcube.controllers.openflow.app") -> None:
        """Start the app. `briefing` is all that it is told."""
        self._daemons = daemons
        _BRIEFING_FILE.write_bytes(pickle.dumps(briefing))
        self._command = python_module(app, str(_BRIEFING_FILE), str(PORT))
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

    def __init__(self, daemons: Daemons, apps: tuple[Path | str, ...], fabric: Fabric) -> None:
        self.apps, self._fabric = apps, fabric
        self._errors_told = 0
        STATUS_FILE.touch()
        super().__init__(daemons, UsersApps(apps, len(fabric.switches)), "zcube.controllers.openflow.user_app")

    def reload(self, apps: tuple[Path | str, ...], down: frozenset[int]) -> None:
        """Start these apps in place of the running ones, on switches that have no rules."""
        self._stop()
        ovs.clear_switches(self._fabric)
        self.apps, self._errors_told = apps, 0
        STATUS_FILE.write_text("")
        _BRIEFING_FILE.write_bytes(pickle.dumps(UsersApps(apps, len(self._fabric.switches))))
        self._daemons.start(NAME, self._command)
        try:
            self.wait_until_listening()
        except InputError as error:
            raise InputError(f"{error}. No controller is running now; fix the app, and reload") from error
        ovs.reconnect_switches()
        self.settle(down)

    def check(self) -> None:
        """Raise a new error of the app. If the app has ended, the fabric goes on without a controller."""
        if (process := self._daemons.processes.get(NAME)) and process.poll() is not None:
            self._stop()
            self.said()
            raise InputError(f"{Path(self.apps[0]).name} has ended; the switches keep their rules")
        self.said()

    def wait_until_listening(self) -> None:
        with self._blamed():
            super().wait_until_listening()

    def settle(self, down: frozenset[int]) -> None:
        if NAME in self._daemons.processes:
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

    def _stop(self) -> None:
        if NAME in self._daemons.processes:
            self._daemons.stop(NAME)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except MachineError as error:
            self._stop()
            self.said()
            name = Path(self.apps[0]).name
            raise InputError(f"{name}: {error}; does the app end itself, or loop for ever?") from error


class RemoteController:
    """The `ControlPlane` when the user runs the controller outside the sandbox. It confirms nothing.

    The switches connect to `listener`, which a process outside must relay to that controller.
    """

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self.listener = socket.create_server(("127.0.0.1", PORT), backlog=socket.SOMAXCONN)

    def wait_until_listening(self) -> None:
        """Do nothing: the switches try again each second."""

    def restart(self) -> None:
        """Let the controller meet the switches as new ones, with no rules."""
        ovs.clear_switches(self._fabric)
        ovs.reconnect_switches()
        time.sleep(_RETRY_S)

    def expect(self, down: frozenset[int]) -> None:
        """Do nothing, because the controller learns of dead ports from the switches."""

    def settle(self, down: frozenset[int]) -> None:
        time.sleep(_REACTION_S)
        ovs.forget_cached_flows()

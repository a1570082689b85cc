"""Starts the OpenFlow app in a process of its own, and waits until it has programmed every switch."""

import json
from pathlib import Path

from testbed.emulation.processes import RUN_DIR, Daemons
from testbed.emulation.sandbox import python_module
from testbed.errors import MachineError
from testbed.routing import Forwarding

PORT = 6653  # on the sandbox's own loopback
NAME = "the controller"


class Controller:
    def __init__(self, daemons: Daemons, forwarding: Forwarding) -> None:
        self._daemons = daemons
        self._switches = set(forwarding.rules)
        rules_file = RUN_DIR / "rules.json"
        rules_file.write_text(json.dumps(forwarding.rules))
        daemons.start(NAME, python_module("controllers.app", str(rules_file), str(PORT)))

    def wait_until_listening(self) -> None:
        """A switch that finds no controller backs off, so this comes before the switches."""
        listening = f":{PORT:04X} 00000000:0000 0A"
        self._daemons.wait_until(lambda: listening in Path("/proc/net/tcp").read_text(), "the controller to listen")

    def wait_until_programmed(self) -> None:
        self._daemons.wait_until(self._all_confirmed, "the switches to confirm their rules")

    def _all_confirmed(self) -> bool:
        lines = self._daemons.output(NAME)
        if errors := [line for line in lines if line.startswith("error")]:
            raise MachineError(f"the controller reports an {errors[0]}")
        return {f"ready {switch}" for switch in self._switches} <= set(lines)

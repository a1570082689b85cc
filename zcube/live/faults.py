"""The parts of a live fabric that have been failed."""

import threading
from contextlib import suppress

from zcube.testbed.emulation import cables
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.errors import MachineError

_GUARD_EVERY_S = 0.05


class Faults:
    def __init__(self, emulator: Emulator, guarded: bool) -> None:
        """If `guarded`, a failed cable stays down whatever the controller does to its ports."""
        self.down: frozenset[int] = frozenset()  # cables
        self._parts: set[frozenset[int]] = set()  # the cables of each
        self._changing, self._closed = threading.Lock(), threading.Event()
        if guarded:
            threading.Thread(target=self._guard, args=(emulator,), daemon=True).start()

    def note(self, part: frozenset[int], failed: bool) -> None:
        """Repairing what was failed leaves a cable down if another failed part has it too."""
        if failed:
            self._parts.add(part)
        elif part in self._parts:
            self._parts.remove(part)
        else:
            self._parts = {other - part for other in self._parts}
        with self._changing:
            self.down = frozenset[int]().union(*self._parts)

    def close(self) -> None:
        self._closed.set()

    def _guard(self, emulator: Emulator) -> None:
        while not self._closed.wait(_GUARD_EVERY_S):
            with self._changing, suppress(OSError, MachineError):  # the user may have deleted an interface
                cables.keep_down(emulator, self.down)

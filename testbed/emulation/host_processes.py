"""Processes on the GPUs' hosts, whose output is kept so that a failure can be explained. They end with the sandbox."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.errors import MachineError
from zcube.testbed.model.programs import ProgramState

KEPT_BYTES = 16_000  # the end of each one's output
_QUOTED_CHARACTERS = 600  # in an error
_PIPE_BYTES = 1 << 20  # the most that a pipe can hold


class HostProcess:
    """`name` is what messages call it. `options` are further ones for `subprocess.Popen`."""

    def __init__(
        self,
        emulator: Emulator,
        gpu: int,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str],
        **options: Any,
    ) -> None:
        self.name = f"{name} on {emulator.fabric.names[gpu]}"
        self._gpu, self._output = gpu, b""
        self._began_s = self._seen_s = time.monotonic()
        self._pipe, theirs = os.pipe()
        os.set_blocking(self._pipe, False)
        try:
            with emulator.inside(gpu):
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=theirs,
                    stderr=theirs,
                    env=environment,
                    start_new_session=True,
                    **options,
                )
        except OSError as error:
            raise MachineError(f"{self.name} cannot be started: {command[0]}: {error.strerror}") from error
        finally:
            os.close(theirs)

    def running(self) -> bool:
        """Call it often: it also empties the pipe, at which the process would otherwise wait."""
        if self._process.returncode is None:
            self._process.poll()
            self._seen_s = time.monotonic()
        with suppress(BlockingIOError):
            self._output = (self._output + os.read(self._pipe, _PIPE_BYTES))[-KEPT_BYTES:]
        return self._process.returncode is None

    def state(self) -> ProgramState:
        self.running()
        output = self._output.decode(errors="replace").replace("\0", "")
        return ProgramState(self._gpu, self._process.returncode, self._seen_s - self._began_s, output)

    def check(self) -> None:
        """Raise if it has ended with any status but zero."""
        if not self.running() and (status := self._process.returncode):
            killed = f"was killed by signal {-status} ({signal.strsignal(-status)})" if status < 0 else ""
            raise self.failure(killed or f"ended with status {status}")

    def failure(self, what: str) -> MachineError:
        """An error that says what it did, and quotes its last output on one line."""
        lines = ("".join(filter(str.isprintable, line)).strip() for line in self.state().output.splitlines())
        # A traceback's carets would point at nothing.
        quoted = " | ".join(line for line in lines if line.strip("~^ "))[-_QUOTED_CHARACTERS:]
        return MachineError(
            f"{self.name} {what}; " + (f"its output ends: {quoted}" if quoted else "it printed nothing")
        )

    def kill(self) -> None:
        """End it, and whatever it has started."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

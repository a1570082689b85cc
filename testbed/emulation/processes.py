"""Commands and daemons inside a sandbox."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from zcube.testbed.errors import MachineError

RUN_DIR = Path("/run")  # private to the sandbox, and gone with it
PATIENCE_S = 60.0


def run(*command: str, stdin: str = "") -> str:
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=PATIENCE_S)
    except subprocess.TimeoutExpired as error:
        raise MachineError(f"{command[0]} did not finish within {PATIENCE_S:.0f} s") from error
    if done.returncode:
        raise MachineError(f"{command[0]} failed: {' '.join(done.stderr.split())[:300]}; try `zcube doctor`")
    return done.stdout


def batch(program: str, lines: Iterable[str]) -> None:
    """Give many commands to one `ip` or `tc`. Starting one for each is most of what makes Mininet slow."""
    run(program, "-batch", "-", stdin="".join(f"{line}\n" for line in lines))


class Daemons:
    """Processes that must live as long as the emulator does."""

    def __init__(self) -> None:
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._stopping = threading.Lock()  # so that a check in another thread does not take a stop for a crash

    def start(self, name: str, command: list[str], **environment: str) -> None:
        self.processes[name] = self._spawn(name, command, environment)

    def stop(self, name: str) -> None:
        with self._stopping:
            process = self.processes.pop(name)
        process.kill()
        process.wait()

    def output(self, name: str) -> list[str]:
        return self._log_file(name).read_text(errors="replace").splitlines()

    def check(self, but: str | None = None) -> None:
        """Raise if any has died, other than the one that `but` names."""
        with self._stopping:
            statuses = {name: process.poll() for name, process in list(self.processes.items())}
        for name, status in statuses.items():
            if status is None or name == but:
                continue
            if status < 0:
                raise MachineError(f"{name} died: it was killed by signal {-status}")
            raise MachineError(f"{name} died with status {status}: {''.join(self.output(name)[-1:])}")

    def wait_until(self, condition: Callable[[], object], what: str, every_s: float = 0.005) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise MachineError(f"gave up waiting for {what} after {PATIENCE_S:.0f} s")
            time.sleep(every_s)

    def finish(self, name: str, command: list[str]) -> None:
        """Run a command to its end while watching the daemons, since it would wait for ever if one of them died."""
        process = self._spawn(name, command, {})
        self.wait_until(lambda: process.poll() is not None, name)
        if process.returncode:
            self.check()
            raise MachineError(f"{name} failed: {''.join(self.output(name)[-1:])}; try `zcube doctor`")

    def _spawn(self, name: str, command: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
        with self._log_file(name).open("wb") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )

    def _log_file(self, name: str) -> Path:
        return RUN_DIR / f"{name.replace(' ', '-')}.log"

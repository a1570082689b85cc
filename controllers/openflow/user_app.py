"""Runs a user's os-ken or Ryu apps inside a sandbox, and reports their errors.

Run as `python -m zcube.controllers.openflow.user_app BRIEFING.pickle PORT`.
"""

import io
import logging
import os
import sys
import traceback
from pathlib import Path

from zcube.controllers.openflow.briefing import MOST_OUTPUT_CHARACTERS, read_briefing, say
from zcube.controllers.openflow.ryu import greenlets
from zcube.testbed.errors import ZCubeError


def _blame(error: BaseException) -> None:
    if isinstance(error, ZCubeError):
        say(f"error {error}")
        return
    apps = list(map(str, read_briefing().apps))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in apps]
    where = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else Path(apps[0]).name
    say(f"error {where}: {type(error).__name__}: {error}")


class _Capped(io.TextIOWrapper):
    """Output that stops at a limit. The log is in memory, and an app may print for every frame of a storm."""

    def write(self, text: str) -> int:
        return super().write(text) if os.fstat(self.fileno()).st_size < MOST_OUTPUT_CHARACTERS else len(text)


class _Exceptions(logging.Handler):
    """Reports the exceptions of the app's handlers, which os-ken only logs."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            _blame(record.exc_info[1])


def _main() -> None:
    greenlets.install()
    from zcube.controllers.openflow.ryu import manager

    sys.stdout = sys.stderr = _Capped(open(1, "wb", closefd=False), errors="replace", line_buffering=True)  # noqa: SIM115
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[logging.StreamHandler(), _Exceptions()])
    logging.getLogger("os_ken.base").setLevel(logging.WARNING)
    try:
        manager.run([*manager.load(read_briefing().apps), "zcube.controllers.openflow.watcher"], int(sys.argv[2]))
    except BaseException as error:
        _blame(error)
        traceback.print_exc()
    os._exit(1)


if __name__ == "__main__":
    _main()

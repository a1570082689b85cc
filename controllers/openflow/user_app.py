"""Runs a user's os-ken or Ryu apps inside a sandbox, and reports their errors.

Run as `python -m zcube.controllers.openflow.user_app BRIEFING.pickle PORT`.
"""

import io
import logging
import os
import sys
import traceback

from zcube.controllers.openflow.briefing import MOST_OUTPUT_CHARACTERS, read_briefing, say
from zcube.controllers.openflow.ryu import greenlets


def _blame(error: BaseException) -> None:
    from zcube.controllers.openflow.ryu.manager import blame

    say(f"error {blame(error, read_briefing().apps)}")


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

"""Makes tcpdump work in a sandbox. Run as `python -m zcube.testbed.emulation.tcpdump PROGRAM ARGUMENTS`.

When it is root, tcpdump changes to a user of its own, which could not write your files and which a user namespace
does not have. Told to stay root, it still sets its groups, and gives up when a user namespace refuses that.
"""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

from zcube.testbed.emulation import syscalls
from zcube.testbed.emulation.processes import RUN_DIR
from zcube.testbed.emulation.sandbox import python_module

WRAPPER_FOLDER = RUN_DIR / "bin"


def wrap() -> None:
    """Inside a sandbox, have the name `tcpdump` run this module."""
    if program := shutil.which("tcpdump"):
        WRAPPER_FOLDER.mkdir()
        command = shlex.join(python_module("zcube.testbed.emulation.tcpdump", program))
        (wrapper := WRAPPER_FOLDER / "tcpdump").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        wrapper.chmod(0o755)
        os.environ["PATH"] = f"{WRAPPER_FOLDER}{os.pathsep}{os.environ['PATH']}"


if __name__ == "__main__":
    if Path("/proc/self/setgroups").read_text().strip() == "deny":
        syscalls.skip_setgroups()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and tcpdump would inherit that
    os.execv(sys.argv[1], ["tcpdump", "-Z", "root", *sys.argv[2:]])

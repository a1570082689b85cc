"""What an app's process is told when it starts, and how a user's app reports back.

Standard output belongs to the user's app, so what the emulator must know goes into a status file:
`ready` and the number of ports that are down, or `error` and the reason.
"""

import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

from zcube.controllers.policies.paths.base import Paths
from zcube.testbed.emulation.processes import RUN_DIR

STATUS_FILE = RUN_DIR / "controller.status"
MOST_OUTPUT_CHARACTERS = 4_000_000


class FabricBriefing(NamedTuple):
    """For the built-in app."""

    paths: Paths
    answers_arp: bool = False


class UsersApps(NamedTuple):
    apps: tuple[Path | str, ...]  # files, or modules' names
    switches: int  # how many to wait for


def read_briefing() -> Any:
    return pickle.loads(Path(sys.argv[1]).read_bytes())


def say(line: str) -> None:
    with STATUS_FILE.open("a") as status:
        if status.tell() < MOST_OUTPUT_CHARACTERS:
            print(" ".join(line.split())[:300], file=status)

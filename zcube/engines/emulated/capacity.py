"""How fast this machine forwards frames. It is measured once for each engine, and cached."""

import hashlib
import json
import os
import platform
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

_CACHE_VERSION = 3  # raise this when the measurement or the emulator changes, so that old results are not used
_KEPT_FOR_S = 30 * 86_400


@dataclass(frozen=True)
class Capacity:
    datapath: str
    lone_frames_per_s: float  # one queue pair on an idle fabric: its window divided by the round-trip time
    total_hops_per_s: float  # frames a second times the links that they cross, with every GPU sending
    ports: int  # of the fabric that was measured
    polls_ports: bool  # whether forwarding slows down with the number of ports


def cached_capacity(engine: str) -> Capacity | None:
    """Return the stored measurement, or None if it is missing, too old or damaged."""
    file = _cache_file(engine)
    with suppress(OSError, ValueError, TypeError):
        capacity = Capacity(**json.loads(file.read_text()))
        fresh = time.time() - file.stat().st_mtime < _KEPT_FOR_S
        if fresh and min(capacity.lone_frames_per_s, capacity.total_hops_per_s, capacity.ports) > 0:
            return capacity
    return None


def store_capacity(engine: str, capacity: Capacity) -> None:
    file = _cache_file(engine)
    with suppress(OSError):  # without a cache, the next run measures again
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(capacity)))


def _cache_file(engine: str) -> Path:
    machine = (_CACHE_VERSION, *platform.uname(), sorted(os.sched_getaffinity(0)))
    digest = hashlib.sha256(repr(machine).encode()).hexdigest()[:12]
    caches = (os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) if os.geteuid() else "/var/cache"
    return Path(os.environ.get("ZCUBE_CACHE") or Path(caches, "zcube-testbed"), f"{engine}-{digest}.json")

"""Does the verdict catch the runs that are wrong? Each run is compared with a rerun four times slower."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.common import Rows, measure

WORKLOAD = {"workload.senders": "all", "workload.requests": 64}
SPEED_UPS = (1, 2, 4, 8, 16)  # over the scale that the testbed chooses
WRONG = 0.10  # a run counts as wrong if its mean is off by more than this share

_HOG = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"


@contextmanager
def _hogs(count: int) -> Iterator[None]:
    """Keep `count` processes spinning, so that they compete with the emulator for the CPUs."""
    started = [subprocess.Popen([sys.executable, "-c", _HOG]) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def run() -> Rows:
    yield "Engine", "Speed over chosen", "CPU hogs", "Mean against 4× slower", "Drain", "Starved", "Verdict", "Missed"
    for engine in ("ovs", "linux"):
        yield from _rows(engine)


def _rows(engine: str) -> Rows:
    def run_with_scale(scale: dict[str, float]) -> Any:
        summary = measure("kv-burst", engine, WORKLOAD | {"scale": scale}, ["zcube"]).summary
        return summary["fabrics"]["zcube"]["cases"]["all"]

    def run_at_speed(speed: float) -> Any:
        return run_with_scale({key: value / speed for key, value in chosen.items()})

    chosen = run_with_scale({})["scale"]
    quiet = {speed: run_at_speed(speed) for speed in (1 / 4, 1 / 2, *SPEED_UPS)}
    runs = [(speed, 0, quiet[speed]) for speed in SPEED_UPS]
    for hogs in (1, 2 * len(os.sched_getaffinity(0))):
        with _hogs(hogs):
            runs += [(speed, hogs, run_at_speed(speed)) for speed in (1, 2, 4)]
    for speed, hogs, metrics in runs:
        error = metrics["completion_s"]["mean"] / quiet[speed / 4]["completion_s"]["mean"] - 1
        verdict, evidence = metrics["fidelity"]["verdict"], metrics["fidelity"]["evidence"]
        shares = ("–" if evidence[key] is None else f"{evidence[key]:.1%}" for key in ("drain_ratio", "starved_share"))
        missed = abs(error) > WRONG and verdict == "faithful"
        yield engine, f"{speed}×", str(hogs), f"{error:+.1%}", *shares, verdict, "YES" if missed else "no"

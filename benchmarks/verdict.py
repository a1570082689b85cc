"""Does the verdict catch the runs that are wrong, and only those? Each is compared with a slow, quiet run."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from benchmarks.common import Rows, measure

SEED = 2  # the verdict's limits were chosen on runs with seed 1
WRONG, RIGHT = 0.10, 0.03  # a run counts as wrong or right if its mean is off by more or less than these shares
REFERENCE_SPEED = 1 / 3

_BURSTS = {"workload.senders": "all", "workload.requests": 64}
_TRAFFIC: dict[str, tuple[str, str, Mapping[str, object]]] = {  # the scenario, its fabric, and settings
    "bursts": ("kv-burst", "zcube", _BURSTS),
    "Poisson at load 0.8": ("kv-burst", "roft", _BURSTS | {"workload.arrivals": "poisson", "workload.load": 0.8}),
    "two senders": ("kv-burst", "roft-bonded", {"workload.senders": "rank0", "workload.requests": 20}),
    "spraying": ("transports", "roft-spray", _BURSTS | {"workload.requests": 48}),
}
_CORES = len(os.sched_getaffinity(0))
# For each kind of neighbour: how many processes, the share of the time that they spin, and the speeds to try.
_NEIGHBOURS = {
    "none": (0, 0.0, (1, 2, 3, 4, 6)),
    "busy in fits": (_CORES, 0.3, (1, 2.5)),
    "one hog": (1, 1.0, (1.5, 3, 4.5)),
    "two hogs a core": (2 * _CORES, 1.0, (1, 2)),
}
_HOG = """
import random, sys, time
share, end = float(sys.argv[1]), time.time() + 600
while time.time() < end:
    period_s = random.uniform(0.05, 0.6)
    until = time.time() + share * period_s
    while time.time() < until:
        pass
    time.sleep((1 - share) * period_s)
"""


class Trial(NamedTuple):
    engine: str
    traffic: str
    neighbours: str
    speed: float  # over the scale that the testbed chooses
    error: float  # of the mean, against the reference
    fidelity: dict[str, Any]


@contextmanager
def _hogs(count: int, share: float) -> Iterator[None]:
    """Keep `count` processes competing with the emulator for the CPUs."""
    command = [sys.executable, "-c", _HOG, str(share)]
    # Linux shares the CPUs between sessions first, so each gets its own, as the emulator has.
    started = [subprocess.Popen(command, start_new_session=True) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def trials(engine: str, traffic: str, seed: int = SEED) -> Iterator[Trial]:
    scenario, label, settings = _TRAFFIC[traffic]

    def run_with(scale: Mapping[str, float]) -> Any:
        summary = measure(scenario, engine, {**settings, "seed": seed, "scale": scale}, [label]).summary
        return next(iter(summary["fabrics"][label]["cases"].values()))

    def run_at(speed: float) -> Any:
        return run_with({key: value / speed for key, value in chosen.items()})

    chosen = run_with({})["scale"]
    reference_s = run_at(REFERENCE_SPEED)["completion_s"]["mean"]
    for neighbours, (count, share, speeds) in _NEIGHBOURS.items():
        for speed in speeds:
            with _hogs(count, share):
                found = run_at(speed)
            error = found["completion_s"]["mean"] / reference_s - 1
            yield Trial(engine, traffic, neighbours, speed, error, found["fidelity"])


def run() -> Rows:
    every = [trial for engine in ("ovs", "linux") for traffic in _TRAFFIC for trial in trials(engine, traffic)]
    groups = {
        f"within {RIGHT:.0%}": [trial for trial in every if abs(trial.error) <= RIGHT],
        f"{RIGHT:.0%} to {WRONG:.0%}": [trial for trial in every if RIGHT < abs(trial.error) <= WRONG],
        f"over {WRONG:.0%}": [trial for trial in every if abs(trial.error) > WRONG],
    }
    yield "The mean is off by", "Runs", "Of those, beside other load", "Faithful", "Degraded", "Within their bound"
    for name, group in groups.items():
        counts = (
            len(group),
            sum(trial.neighbours != "none" for trial in group),
            sum(trial.fidelity["verdict"] == "faithful" for trial in group),
            sum(trial.fidelity["verdict"] == "degraded" for trial in group),
            sum(abs(trial.error) <= (trial.fidelity["error_bound"] or 0) for trial in group),
        )
        yield name, *map(str, counts)

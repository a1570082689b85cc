"""The scenarios of 256 to 4,096 GPUs on the `linux` engine: time, memory, verdict and error."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import ROUNDS, Result, Rows, measure
from zcube.engines.registry import find_emulated_engine


def _available_bytes() -> int:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return 1024 * int(fields["MemAvailable"].split()[0])


class _MemoryWatch(threading.Thread):
    """Samples the whole machine's available memory, since much of what an emulator uses is in the kernel."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.readings = [_available_bytes()]
        self.done = threading.Event()

    def run(self) -> None:
        while not self.done.wait(1):
            self.readings.append(_available_bytes())


class _Round(NamedTuple):
    each_s: float  # a fabric
    peak_bytes: int
    result: Result


def _round(scenario: str) -> _Round:
    """It starts with a calibration, since a stored one may be from an hour in which the machine had another speed."""
    watch, began = _MemoryWatch(), time.monotonic()
    watch.start()
    find_emulated_engine("linux").measure_capacity()
    result = measure(scenario, "linux")
    watch.done.set()
    return _Round((time.monotonic() - began) / len(result.transfers), watch.readings[0] - min(watch.readings), result)


def run() -> Rows:
    """The figures are of the round with the median time, and the count of faithful runs is of all rounds."""
    yield (
        "Scenario",
        "Fabric",
        "Mean",
        "Against `fluid`",
        "Median error",
        "Faithful",
        "Time a fabric",
        "Slowest round",
        "Peak memory",
    )
    for scenario, count in (("kv-burst-256", ROUNDS), ("kv-burst-1024", ROUNDS), ("kv-burst-4096", 1)):
        rounds = sorted((_round(scenario) for _ in range(count)), key=lambda found: found.each_s)
        each_s, peak_bytes, emulated = rounds[count // 2]
        modelled = measure(scenario, "fluid")
        for label, case, _ in emulated.cases():
            emulated_s, fluid_s = emulated.times_s(label, case), modelled.times_s(label, case)
            faithful = sum(found.result.verdict(label, case) == "faithful" for found in rounds)
            yield (
                scenario,
                label,
                f"{1000 * emulated_s.mean():.0f} ms",
                f"{emulated_s.mean() / fluid_s.mean() - 1:+.1%}",
                f"{np.median(abs(emulated_s / fluid_s - 1)):.1%}",
                f"{faithful} of {count}",
                f"{each_s:.0f} s",
                f"{rounds[-1].each_s:.0f} s",
                f"{peak_bytes / 1e9:.1f} GB",
            )

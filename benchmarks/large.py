"""The scenarios of 256 to 4,096 GPUs on the `linux` engine: time, memory, verdict and error."""

import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.common import Rows, measure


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


def run() -> Rows:
    yield "Scenario", "Fabric", "Mean", "Against `fluid`", "Median error", "Verdict", "Time a fabric", "Peak memory"
    for scenario in ("kv-burst-256", "kv-burst-1024", "kv-burst-4096"):
        watch, began = _MemoryWatch(), time.monotonic()
        watch.start()
        emulated = measure(scenario, "linux")
        watch.done.set()
        each_s = (time.monotonic() - began) / len(emulated.transfers)
        modelled = measure(scenario, "fluid")
        for label, case, _ in emulated.cases():
            emulated_s, fluid_s = emulated.times_s(label, case), modelled.times_s(label, case)
            yield (
                scenario,
                label,
                f"{1000 * emulated_s.mean():.0f} ms",
                f"{emulated_s.mean() / fluid_s.mean() - 1:+.1%}",
                f"{np.median(abs(emulated_s / fluid_s - 1)):.1%}",
                emulated.verdict(label, case),
                f"{each_s:.0f} s",
                f"{(watch.readings[0] - min(watch.readings)) / 1e9:.1f} GB",
            )

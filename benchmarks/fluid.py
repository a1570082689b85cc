"""The `fluid` engine: its speed at full size, and how much each fabric slows one synchronised burst."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.common import Rows
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fluid.simulation import simulate

_FULL_SIZE = ("zcube,per_switch=128", "roft,per_leaf=128")
_BURSTS = {
    32: (
        "roft,per_leaf=4",
        "roft,per_leaf=4,nic_ports=2",
        "zcube,per_switch=8",
        "zcube,per_switch=8,scheduler=path-aware",
    ),
    1024: (
        "roft,per_leaf=32",
        "roft,per_leaf=32,nic_ports=2",
        "zcube,per_switch=64",
        "zcube,per_switch=64,cables=1",
        "zcube,per_switch=32",
        "zcube,per_switch=64,scheduler=path-aware",
        "zcube,per_switch=32,scheduler=path-aware",
        "roft,per_leaf=32,scheduler=rail-aware",
    ),
}
_SAMPLES = 20_480


def _whole_command(spec: str, transfers: int) -> tuple[float, float]:
    """Return the seconds and peak gigabytes that `zcube run` takes, including its tables and its report."""
    settings = ["cluster.gpus=16384", f"fabrics={{only: '{spec}'}}", f"workload.requests={transfers}"]
    settings += ["workload.senders=all", "workload.arrivals=poisson", "workload.load=0.5"]
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "zcube", "run", "kv-burst", "--engine", "fluid", "--out", out]
        began = time.monotonic()
        process = subprocess.Popen(
            [*command, *(f"--set={setting}" for setting in settings)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(status, process.args)
        return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9


def scaling() -> Rows:
    yield "Fabric, 16,384 GPUs", "Transfers", "Time", "Against a tenth as many", "Peak memory"
    for spec in _FULL_SIZE:
        previous_s = None
        for transfers in (10_000, 100_000):
            seconds, gigabytes = _whole_command(spec, transfers)
            growth = f"{seconds / previous_s:.1f}×" if previous_s else "–"
            yield f"`{spec}`", f"{transfers:,}", f"{seconds:.0f} s", growth, f"{gigabytes:.2f} GB"
            previous_s = seconds


def who_wins() -> Rows:
    yield "GPUs", "Fabric", "Rank 0 sends", "All ranks send"
    for gpus, specs in _BURSTS.items():
        for spec in specs:
            yield f"{gpus:,}", f"`{spec}`", *_burst(gpus, spec, "contiguous")
            if "rail-aware" in spec:
                yield f"{gpus:,}", "the same, with the pools interleaved", *_burst(gpus, spec, "interleaved")


def _burst(gpus: int, spec: str, placement: str) -> Iterator[str]:
    """Yield the mean and P99 slowdown for each case: when only rank 0 sends, and when all ranks do."""
    settings = {"cluster.gpus": gpus, "fabrics": {"only": spec}, "workload.requests": _SAMPLES}
    settings |= {"workload.placement": placement, "workload.decode_slots": 1 if "scheduler" in spec else None}
    # At this load one burst has ended before the next begins.
    scenario = load_scenario("kv-burst", settings | {"workload.lengths": 1000, "workload.load": 0.05})
    for jobs in make_jobs(scenario).values():
        outcomes = simulate(jobs["only"]).outcomes
        slowdowns = [(o.completion_s or 0) * scenario.cluster.nic / 8 / o.transfer.size_bytes for o in outcomes]
        yield f"{np.mean(slowdowns):.2f} / {np.quantile(slowdowns, 0.99):.1f}"

"""The roce engine's speed: beside ns-3 and htsim, with and without the shortcut, and on the built-in scenarios."""

import os
import random
import tempfile
from statistics import fmean

from benchmarks import peers
from benchmarks.common import Rows, cost_of, measure
from benchmarks.roce_accuracy import errors
from benchmarks.roce_runs import SET_UPS, flows_job, mean_figures, timed, times_s
from zcube.testbed.io.units import format_size, format_time
from zcube.testbed.io.wording import signed

_GPUS, _FAT_TREE = 32, "roft,per_leaf=4"  # the two-tier fat-tree that htsim builds for 32 hosts


def _permutation(size: str) -> list[str]:
    order = random.Random(1).sample(range(_GPUS), _GPUS)
    return [f"0,g{order[index - 1]},g{order[index]},{size}" for index in range(_GPUS)]


def _incast(size: str) -> list[str]:
    return [f"0,g{src},g0,{size}" for src in range(4, _GPUS, 4)]


def _all_to_all(size: str) -> list[str]:
    return [f"0,g{src},g{dst},{size}" for src in range(_GPUS) for dst in range(_GPUS) if src != dst]


def beside_peers() -> Rows:
    """ZCUBE_NS3 and ZCUBE_HTSIM are the paths of their programs. htsim has no DCQCN, so it runs PFC alone."""
    yield "Traffic", "Control", "Ours", "CPU time", "ns-3 takes", "htsim takes", "Our mean against ns-3's"
    ns3, htsim = os.environ.get("ZCUBE_NS3"), os.environ.get("ZCUBE_HTSIM")
    cases = {
        "incast, 7 × 400 MB": _incast("400MB"),
        "permutation, 32 × 100 MB": _permutation("100MB"),
        "all-to-all, 992 × 3 MB": _all_to_all("3MB"),
        "permutation, 32 × 1 GB": _permutation("1GB"),
    }
    for warm_up in ({"roce.exact": True}, {"roce.shortcut_above": 0}):
        timed(flows_job(_incast("50MB"), _GPUS, _FAT_TREE, warm_up))
    for name, rows in cases.items():
        long = name.endswith("GB")
        for control in ("hpcc",) if long else ("hpcc", "none"):
            job = flows_job(rows, _GPUS, _FAT_TREE, SET_UPS[control] | {"roce.exact": not long})
            run, ours_s = timed(job)
            theirs = peers.run_ns3(ns3, job) if ns3 else None
            htsim_s = peers.run_htsim(htsim, job) if htsim and control == "none" else None
            yield (
                *(name, control, "shortcut" if run.roce and run.roce.step_s else "packets", format_time(ours_s)),
                f"{theirs.cpu_s / ours_s:,.0f}×" if theirs else "–",
                f"{htsim_s / ours_s:,.0f}×" if htsim_s else "crashed" if htsim and control == "none" else "–",
                signed(fmean(times_s(run)) / theirs.mean_s - 1) if theirs else "–",
            )


def shortcut() -> Rows:
    yield "Traffic", "Profile", "Mean", "Slowest", "Peak queue", "Pauses: shortcut / packets", "Faster by"
    cases = {
        "incast, 7 × 300 MB": (_incast("300MB"), _FAT_TREE),
        "permutation, 32 × 200 MB": (_permutation("200MB"), _FAT_TREE),
        "the same on a ZCube": (_permutation("200MB"), "zcube,per_switch=8,queue_pairs=2"),
        "both at once, adaptive": (_permutation("150MB") + _incast("150MB"), f"{_FAT_TREE},policy=adaptive"),
    }
    for name, (rows, fabric) in cases.items():
        for profile, settings in SET_UPS.items():
            seeds = range(1 if profile == "none" else 4)
            stepped, exact = (
                [timed(flows_job(rows, _GPUS, fabric, settings | way | {"roce.seed": seed})) for seed in seeds]
                for way in ({"roce.shortcut_above": 0}, {"roce.exact": True})
            )
            figures = (mean_figures([run for run, _ in runs]) for runs in (stepped, exact))
            yield name, profile, *errors(*figures), f"{exact[-1][1] / stepped[-1][1]:.0f}×"


def scenarios() -> Rows:
    yield "`zcube run … --engine roce`", "Time", "Peak memory"
    commands = [
        "kv-burst",
        *(
            f"kv-burst --fabric roft --set workload.senders=all --set workload.requests={count}"
            for count in (200, 2000)
        ),
        *(f"kv-burst-1024 --fabric {label}" for label in ("zcube", "roft", "roft-bonded")),
    ]
    for command in commands:
        with tempfile.TemporaryDirectory() as folder:
            yield f"`{command}`", *cost_of("run", *command.split(), "--engine", "roce", "--out", f"{folder}/out")


def demo() -> Rows:
    yield "Senders", "Profile", "zcube", "roft", "roft-bonded", "Deepest queues", "Pauses"
    results = {"`fluid`": measure("kv-burst", "fluid")}
    results |= {name: measure("kv-burst", "roce", settings) for name, settings in SET_UPS.items()}
    for case in ("rank0", "all"):
        for name, result in results.items():
            runs = [fabric["cases"][case] for fabric in result.summary["fabrics"].values()]
            yield (
                *(case, name),
                *(f"{1000 * run['completion_s']['mean']:.0f} ms" for run in runs),
                ", ".join(format_size(run["peak_queue_bytes"]) for run in runs if run["roce"]) or "–",
                "; ".join(f"{run['pause_frames']:,}" for run in runs if run["roce"]) or "–",
            )

"""How close the roce engine comes to ns-3, to the DCQCN paper's hardware, and to DCQCN on real packets."""

import csv
import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

from benchmarks.common import Rows, measure
from benchmarks.roce_runs import SET_UPS, Figures, flows_job, job_of, mean_figures, timed
from zcube.results.run import Run
from zcube.testbed.io.units import format_size
from zcube.testbed.io.wording import signed

_SEEDS = 10
_WARM_UP_S, _END_S = 0.2, 0.3  # of the paper's incasts
_REAL_PACKET_RUNS = [
    *itertools.product(["incast-2"], ["connectx", "hpcc"], ["linux"]),
    *itertools.product(["incast-8"], ["connectx", "simai"], ["linux"]),
    *itertools.product(["victim"], ["connectx", "hpcc", "simai"], ["linux"]),
    ("incast-32", "hpcc", "linux"),
    ("incast-8", "hpcc", "ovs"),
]


def errors(ours: Figures, theirs: Figures) -> list[str]:
    ratios = [signed(mine / other - 1) for mine, other in zip(ours[:3], theirs[:3], strict=True)]
    return [*ratios, f"{ours.pauses:,.0f} / {theirs.pauses:,.0f}"]


def against_ns3() -> Rows:
    """ZCUBE_ROCE_CASES names a folder of cases with ns-3's results, which docs/roce-accuracy.md describes."""
    yield "Case", "Profile", "Mean", "Slowest", "Peak queue", "Pauses: ours / ns-3", "Worst transfer"
    if not (folder := os.environ.get("ZCUBE_ROCE_CASES")):
        return
    for row in _read(Path(folder, "summary.csv")):
        case, settings = Path(folder, row["case"]), SET_UPS[row["profile"]] | {"roce.exact": True}
        runs = [timed(job_of(case / "scenario.yaml", settings | {"roce.seed": seed}))[0] for seed in range(_SEEDS)]
        theirs = Figures(*(float(row[key]) for key in ("mean_s", "max_s", "peak_queue_bytes", "pause_frames")))
        worst = signed(_worst_error(runs, case / "reference.csv")) if row["profile"] == "none" else ""
        yield row["case"], row["profile"], *errors(mean_figures(runs), theirs), worst


def _worst_error(runs: Sequence[Run], reference: Path) -> float:
    """With PFC alone, the largest error in one transfer's time."""
    theirs_s = {
        (row["src"], row["dst"], float(row["start_s"]), int(row["bytes"])): float(row["completion_s"])
        for row in _read(reference)
        if row["profile"] == "none"
    }
    found = []
    for same in zip(*(run.outcomes for run in runs), strict=True):
        _, src, dst, size_bytes, _ = same[0].transfer
        if time_s := theirs_s.get((f"g{src}", f"g{dst}", same[0].start_s, size_bytes)):
            found.append(fmean(outcome.completion_s or 0.0 for outcome in same) / time_s - 1)
    return max(found, key=abs)


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def paper_incast() -> Rows:
    """K senders and one receiver on a 40 Gb/s switch. The receiver's cable is cut to end the run."""
    yield "Senders", "Link's rate once settled", "Median queue", "Deepest sample", "Peak at the start"
    for senders in (2, 4, 8, 12, 16, 19):
        rows, runs = [f"0,g{src},g0,10GB" for src in range(1, senders + 1)], []
        for end_s in (_WARM_UP_S, _END_S):
            settings = {"cluster.nic": "40G", "roce.exact": True, "events": [{"at_s": end_s, "down": "g0"}]}
            runs.append(timed(flows_job(rows, 20, "roft,per_leaf=20", SET_UPS["paper"] | settings))[0])
        early, whole = runs
        assert early.counters
        assert whole.counters
        assert whole.counters.peak_queued_bytes is not None
        assert whole.queues
        port = whole.outcomes[0].legs[0].ports[-1]
        wire_bits = 8 * 1082 * (whole.counters.frames[port] - early.counters.frames[port])
        queued = whole.queues.queued_bytes[whole.queues.times_s > _WARM_UP_S, port].tolist()
        sizes = (median(queued), max(queued), whole.counters.peak_queued_bytes[port])
        yield str(senders), f"{wire_bits / (_END_S - _WARM_UP_S) / 1e9:.1f} Gb/s", *map(format_size, sizes)


def paper_victim() -> Rows:
    """Four GPUs of ToR 1 flood one of ToR 4, and then two of ToR 3 join. The victim goes from ToR 1 to ToR 2."""
    yield "Control", "Senders under ToR 3", "Victim's rate: median of 21 draws of ECMP", "Least", "Most"
    tors = {1: range(5), 2: [5], 3: [6, 7], 4: [8]}
    cables = [(f"g{gpu}", f"tor{tor}") for tor, gpus in tors.items() for gpu in gpus]
    cables += [(f"tor{tor}", f"agg{agg}") for pod in ((1, 2), (3, 4)) for tor, agg in itertools.product(pod, pod)]
    cables += [(f"agg{agg}", f"spine{spine}") for agg in range(1, 5) for spine in (1, 2)]
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"{a},p{number},{b},p{number},40G" for number, (a, b) in enumerate(cables)]
        Path(folder, "cables.csv").write_text("\n".join(["a_device,a_port,b_device,b_port,rate", *lines, ""]))
        fabric = {"type": "custom", "file": Path(folder, "cables.csv")}
        for control, more in itertools.product(("none", "dcqcn"), ((), (6, 7))):
            rows = [*(f"0,g{src},g8,1GB" for src in (0, 1, 2, 3, *more)), "0.05,g4,g5,250MB"]
            settings = SET_UPS["paper"] | {"cluster.nic": "40G", "congestion_control": control}
            runs = (timed(flows_job(rows, 9, fabric, settings | {"seed": seed}))[0] for seed in range(1, 22))
            gbps = [8 * 250e6 / (run.outcomes[-1].completion_s or 0.0) / 1e9 for run in runs]
            yield control, str(len(more)), *(f"{pick(gbps):.1f} Gb/s" for pick in (median, min, max))


def real_packets() -> Rows:
    """Those of the cases in ZCUBE_ROCE_CASES that the machine can run at true scale."""
    yield "Case", "Profile", "Engine", "Mean against `roce`", "Peak queue", "On `roce`", "Rate scale", "Verdict"
    if not (folder := os.environ.get("ZCUBE_ROCE_CASES")):
        return
    for case, profile, engine in _REAL_PACKET_RUNS:
        scenario = str(Path(folder, case, "scenario.yaml"))
        results = [measure(scenario, name, SET_UPS[profile]) for name in (engine, "roce")]
        real, modelled = (next(result.cases())[2] for result in results)
        yield (
            *(case, profile, engine, signed(real["completion_s"]["mean"] / modelled["completion_s"]["mean"] - 1)),
            *(format_size(run["peak_queue_bytes"]) for run in (real, modelled)),
            f"{real['scale']['rate']:,.0f}" + ("" if real["real_queue_depths"] else ", not true scale"),
            real["fidelity"]["verdict"],
        )

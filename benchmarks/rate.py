"""The highest total rate at which every flow ends within 5% of its time, with all 32 ports of 16 GPUs sending."""

import statistics
from collections.abc import Callable
from functools import partial

from benchmarks import baseline
from benchmarks.common import ROUNDS, Rows, measure
from zcube.controllers.policies.registry import make_policy
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.fabrics import build_fabric

SECONDS = 15.0  # long enough for the baseline to make up for a bad start
STEP = 2**0.25
TRIES = 2  # at each rate, since otherwise one noisy moment would end the search too early

PAIRS = [(gpu, (gpu + 4) % 16) for gpu in range(16)]  # no two of their paths share a link


def _slowest_on_baseline(port_mbps: float, paced: bool = True) -> float:
    policy = make_policy(build_fabric("zcube,gpus=16,per_switch=4"))
    return Sandbox().run(baseline.send, policy, PAIRS, port_mbps, SECONDS, paced)


def _slowest_on_engine(engine: str, port_mbps: float) -> float:
    settings = {
        "cluster": {"gpus": 16, "gpus_per_server": 1},
        "fabrics": {"zcube": "zcube,per_switch=4"},
        "scale": {"rate": 200e3 / port_mbps, "stretch": SECONDS},
    }
    flows = "".join(f"0,{src},{dst},50GB\n" for src, dst in PAIRS)  # one second at 400 Gb/s
    return float(measure("kv-burst", engine, settings, flows=flows).times_s("zcube", "main").max())


def _highest_mbps(slowest_flow: Callable[[float], float], port_mbps: float, credited_mbps: float) -> float:
    """Return the highest port rate at which the slowest flow stays within 5% of its ideal time.

    The search halves `port_mbps` until it holds, and then raises it. Rates up to `credited_mbps` are assumed to hold.
    """

    def holds(mbps: float, tries: int = TRIES) -> bool:
        return any(slowest_flow(mbps) <= 1.05 for _ in range(tries))

    while port_mbps > credited_mbps and not holds(port_mbps):
        port_mbps /= 2
    for step, tries in ((2, 1), (STEP, TRIES)):
        while port_mbps * step < 1000 and holds(port_mbps * step, tries):  # TCLink does not shape above 1000 Mb/s
            port_mbps *= step
    return port_mbps


def run() -> Rows:
    yield "Side", "Each port", "In total", "Against the paced baseline", "Each round"
    # Without pacing, plain Mininet may lose frames at any rate (see userspace_datapath.py). Pacing empties its queues.
    unpaced = _slowest_on_baseline(2, paced=False)
    yield "plain Mininet", "2 Mb/s", "64 Mb/s", f"its slowest flow took {unpaced:.2f} times its ideal", ""
    # Even paced, it holds 2 Mb/s only on some tries, and lower rates no better. So it is credited with 2 Mb/s.
    searches = {
        "plain Mininet, senders paced": partial(_highest_mbps, _slowest_on_baseline, 2, credited_mbps=2),
        "`ovs`": partial(_highest_mbps, partial(_slowest_on_engine, "ovs"), 128, credited_mbps=0.25),
        "`linux`": partial(_highest_mbps, partial(_slowest_on_engine, "linux"), 512, credited_mbps=0.25),
    }
    rounds = [[search() for search in searches.values()] for _ in range(ROUNDS)]
    baseline_mbps = statistics.median(found[0] for found in rounds)
    for side, rates_mbps in zip(searches, zip(*rounds, strict=True), strict=True):
        mbps, each = statistics.median(rates_mbps), ", ".join(f"{rate:.3g}" for rate in rates_mbps)
        yield side, f"{mbps:.3g} Mb/s", f"{32 * mbps:,.0f} Mb/s", f"{mbps / baseline_mbps:.3g}×", each

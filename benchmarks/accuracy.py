"""How close emulated completion times come to line rate, to the fluid model, and to a repeated run."""

import numpy as np

from benchmarks.common import Rows, measure


def lone() -> Rows:
    yield "Engine", "Fabric", "10 GB alone, over its line-rate time", "Verdict"
    for engine in ("ovs", "linux"):
        result = measure("kv-burst", engine, fabrics=["zcube", "roft"], flows="0,g0,g21,10GB")
        for label, case, metrics in result.cases():
            yield (
                engine,
                label,
                f"{result.times_s(label, case)[0] / (8 * 10e9 / 400e9):.4f}",
                metrics["fidelity"]["verdict"],
            )


def against_fluid() -> Rows:
    yield "Scenario", "Fabric", "Median error", "Mean", "P99", "Worst transfer", "Verdict"
    for scenario in ("kv-burst", "incast", "ecmp-collision", "transpose"):
        emulated, modelled = measure(scenario, "ovs"), measure(scenario, "fluid")
        for label, case, _ in emulated.cases():
            emulated_s, fluid_s = emulated.times_s(label, case), modelled.times_s(label, case)
            errors = emulated_s / fluid_s - 1
            yield (
                scenario if case == "main" else f"{scenario}, {case}",
                label,
                f"{np.median(abs(errors)):.1%}",
                f"{emulated_s.mean() / fluid_s.mean() - 1:+.1%}",
                f"{np.quantile(emulated_s, 0.99) / np.quantile(fluid_s, 0.99) - 1:+.1%}",
                f"{max(errors, key=abs):+.0%}",
                emulated.verdict(label, case),
            )


def repeat() -> Rows:
    yield "Fabric", "Same transfers and paths", "Second mean against first", "Verdicts"
    first, second = (measure("kv-burst", "ovs", {"workload.senders": "all"}) for _ in range(2))
    for label, case, _ in first.cases():
        plans = [
            [[row[key] for key in ("id", "src", "dst", "bytes", "start_s", "ports")] for row in result.transfers[label]]
            for result in (first, second)
        ]
        change = second.times_s(label, case).mean() / first.times_s(label, case).mean() - 1
        verdicts = (result.summary["fabrics"][label]["fidelity"]["verdict"] for result in (first, second))
        yield label, "yes" if plans[0] == plans[1] else "no", f"{change:+.1%}", ", ".join(verdicts)

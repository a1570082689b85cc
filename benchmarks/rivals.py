"""PFC, load balancing, placement and failures with real packets: their results, verdicts and run times."""

import time

from benchmarks.common import Rows, measure
from zcube.testbed.io.units import format_time


def _time(time_s: float | None) -> str:
    return "–" if time_s is None else format_time(time_s)


def run() -> Rows:
    yield "Scenario", "Fabric", "Switches", "Done", "Mean", "P99", "Mean on `fluid`", "Verdict", "Whole run"
    for scenario in ("transports", "placement", "leaf-failure", "pfc-victim"):
        began = time.monotonic()
        emulated = measure(scenario, "ovs")
        took = f"{time.monotonic() - began:.0f} s"
        modelled = measure(scenario, "fluid").summary["fabrics"]
        for label, case, metrics in emulated.cases():
            yield (
                f"{scenario}, {case}" if len(emulated.summary["cases"]) > 1 else scenario,
                label,
                str(modelled[label]["switches"]),
                f"{metrics['completed']}/{metrics['transfers']}",
                *(_time(metrics["completion_s"][key]) for key in ("mean", "p99")),
                _time(modelled[label]["cases"][case]["completion_s"]["mean"]),
                emulated.verdict(label, case),
                took,
            )
            took = ""


def victims() -> Rows:
    yield "Engine", "Fabric", "g2 → g23", "g24 → g10", "g28 → g13", "Pauses", "Drops", "Late", "Worst", "Verdict"
    for engine in ("ovs", "linux"):
        result = measure("pfc-victim", engine)
        for label, case, metrics in result.cases():
            evidence, pfc = metrics["fidelity"]["evidence"], metrics["pfc"]
            yield (
                engine,
                label,
                *map(_time, result.times_s(label, case)[-3:]),
                f"{pfc['pauses']:,}" if pfc else "–",
                str(metrics["drops"]),
                f"{evidence['late_pause_actions'] / evidence['pause_actions']:.1%}" if pfc else "–",
                _time(evidence["worst_pause_lateness_s"] if pfc else None),
                result.verdict(label, case),
            )


def recovery() -> Rows:
    yield "Engine", "Fabric", "Transfers hit", "Cut off", "Settled in, on the machine's clock", "Verdict"
    for engine in ("ovs", "linux"):
        result = measure("leaf-failure", engine)
        for label, case, metrics in result.cases():
            (event,) = metrics["events"]
            cut_off = ", ".join(event["cut_off_gpus"]) or "none"
            yield (
                engine,
                label,
                str(event["transfers_hit"]),
                cut_off,
                _time(event["recovery_wall_s"]),
                result.verdict(label, case),
            )

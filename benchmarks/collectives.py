"""Collectives with real packets, against the fluid model and against closed forms."""

import time

from benchmarks.common import Rows, measure
from zcube.testbed.io.units import format_size, format_time

_BYTES, _RATE_BYTES_PER_S = 64e6, 450e9
_CLOSED_FORMS = {"torus": 3, "full-mesh": 2.25, "scale-up": 63 / 64}  # in units of bytes over rate


def training() -> Rows:
    yield "Case", "Fabric", "Time", "Bus bandwidth", "Against `fluid`", "Verdict"
    emulated, modelled = (measure("training", engine) for engine in ("linux", "fluid"))
    for label, case, metrics in emulated.cases():
        measured, fluid = metrics["collective"], modelled.summary["fabrics"][label]["cases"][case]["collective"]
        yield (
            case,
            label,
            format_time(measured["time_s"]),
            f"{format_size(measured['bus_bytes_per_s'])}/s",
            f"{measured['time_s'] / fluid['time_s'] - 1:+.1%}",
            emulated.verdict(label, case),
        )


def all_to_all() -> Rows:
    yield "Engine", "Fabric", "Time, in m/B", "Against the closed form", "Verdict", "Whole run"
    workload = {"type": "collective", "operation": "all-to-all", "size": _BYTES, "queue_pairs": 1}
    for engine in ("fluid", "linux", "ovs"):
        for label, expected in _CLOSED_FORMS.items():
            began = time.monotonic()
            result = measure("moe", engine, {"workload": workload}, [label])
            ratio = result.summary["fabrics"][label]["collective"]["time_s"] * _RATE_BYTES_PER_S / _BYTES
            verdict = "–" if engine == "fluid" else result.verdict(label, "all-to-all")
            yield (
                engine,
                label,
                f"{ratio:.3f}",
                f"{ratio / expected - 1:+.1%}",
                verdict,
                f"{time.monotonic() - began:.0f} s",
            )

"""First-token times with real packets against the fluid model's, and the cost of reading a very long trace."""

import tempfile
import time
from datetime import datetime, timedelta
from typing import Any

from benchmarks.common import NO_TRACE, Rows, cost_of, measure, mooncake_trace
from zcube.testbed.io.units import format_size, format_time
from zcube.testbed.io.wording import significant

# This measures the emulated network, so its traffic should not change when the compute model does.
_FIXED_SPEEDS = {"workload.prefill.tokens_per_s_per_gpu": 1500}
_HEAVY = {"cluster.nic": "100Gbps", "workload.prefix_hits": 0.9, "workload.send": "after-prefill", "workload.load": 0.3}
_LONG_TRACE_ROWS = 17_000_000


def against_fluid() -> Rows:
    if not (trace := mooncake_trace()):
        yield NO_TRACE
        return
    yield (
        *("Settings", "Fabric", "Mean TTFT", "Against `fluid`", "Network's part", "Its share", "Against `fluid`"),
        *("Tokens/s/GPU", "Verdict", "Whole run"),
    )
    for name, settings in (("usual", _FIXED_SPEEDS), ("network-heavy", _FIXED_SPEEDS | _HEAVY)):
        began = time.monotonic()
        emulated = measure("serving", "ovs", {"workload.trace": trace, **settings})
        took = f"{time.monotonic() - began:.0f} s"
        modelled = measure("serving", "fluid", {"workload.trace": trace, **settings})
        for label, case, measured in emulated.cases():
            fluid, mean_s = modelled.summary["fabrics"][label], measured["ttft_s"]["mean"]
            yield (
                *(name, label, format_time(mean_s), f"{mean_s / fluid['ttft_s']['mean'] - 1:+.1%}"),
                *(format_time(_network_s(measured)), f"{_network_s(measured) / mean_s:.1%}"),
                f"{_network_s(measured) / _network_s(fluid) - 1:+.1%}",
                *(significant(measured["tokens_per_s_per_gpu"]), emulated.verdict(label, case), took),
            )
            took = ""


def long_trace() -> Rows:
    yield "Rows", "File", "`zcube inspect`", "Peak memory"
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        file.write("TIMESTAMP,ContextTokens,GeneratedTokens\n")
        first = datetime.fromisoformat("2024-05-12 00:00:00+00:00")
        for row in range(_LONG_TRACE_ROWS):
            file.write(f"{first + timedelta(microseconds=35_575 * row)},{1 + row * 7919 % 8000},{1 + row % 997}\n")
        file.flush()
        yield f"{_LONG_TRACE_ROWS:,}", format_size(file.tell()), *cost_of("inspect", file.name)


def _network_s(metrics: dict[str, Any]) -> float:
    return float(metrics["ttft_parts_s"]["unavoidable_network"] + metrics["ttft_parts_s"]["avoidable_network"])

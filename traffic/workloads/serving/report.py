"""The tables and plots of a `serving` run."""

import math
from collections.abc import Mapping, Sequence

from zcube.testbed.io.text_table import TextTable, time_cell
from zcube.testbed.io.wording import counted, listed, percent, significant
from zcube.traffic.workloads.base.report import (
    CdfPlot,
    Plot,
    Report,
    Section,
    StackedBarPlot,
    WorkloadView,
    margin_cell,
)
from zcube.traffic.workloads.serving.metrics import ServingMetrics
from zcube.traffic.workloads.serving.requests import RequestRow

_TTFT_PARTS = {
    "queue": "Queueing",
    "compute": "Compute",
    "unavoidable_network": "Network, unavoidable",
    "avoidable_network": "Network, avoidable",
}
_PREFILL_STATES = {
    "computing": "Computing",
    "held_by_network": "Memory held by caches being sent",
    "held_by_decode": "Memory held because decode is full",
    "idle": "No request",
}
_LEGEND = (
    "The network's parts count only the time after compute had ended. The unavoidable part is what a non-blocking "
    "fabric with the same NICs would have taken."
)

View = WorkloadView[ServingMetrics]


class ServingReport(Report[ServingMetrics]):
    def section(self, view: View) -> Section:
        return Section("First tokens and throughput", _tables(view), _LEGEND, _warnings(view), _notes(view))

    def plots(self, view: View, rows: Mapping[str, Sequence[RequestRow]]) -> list[Plot]:
        ttft_s = {label: [row.ttft_s or math.inf for row in rows[label] if not row.warm_up] for label in rows}
        if not any(math.isfinite(time_s) for times_s in ttft_s.values() for time_s in times_s):
            return []
        parts = {
            label: [getattr(metrics.ttft_parts_s, key) for key in _TTFT_PARTS]
            for label, metrics in view.metrics.items()
            if metrics.ttft_parts_s
        }
        states = {
            label: [getattr(metrics.prefill_time, key) for key in _PREFILL_STATES]
            for label, metrics in view.metrics.items()
            if metrics.prefill_time
        }
        bars = (
            StackedBarPlot(parts, list(_TTFT_PARTS.values()), "mean time to first token"),
            StackedBarPlot(states, list(_PREFILL_STATES.values()), "prefill's time", shares=True),
        )
        return [CdfPlot(ttft_s, "time to first token", "requests"), *(plot for plot in bars if plot.bars)]


def _tables(view: View) -> list[TextTable]:
    first_tokens = [
        (
            label,
            time_cell(metrics.ttft_s.mean),
            margin_cell(metrics.ttft_s),
            time_cell(metrics.ttft_s.p50),
            time_cell(metrics.ttft_s.p99),
            view.against_fastest(label),
            view.verdicts[label],
        )
        for label, metrics in view.metrics.items()
    ]
    parts = [
        (label, *(time_cell(getattr(metrics.ttft_parts_s, key, None)) for key in _TTFT_PARTS))
        for label, metrics in view.metrics.items()
    ]
    rates = [
        (
            label,
            significant(metrics.tokens_per_s_per_gpu),
            significant(metrics.goodput_tokens_per_s_per_gpu),
            "–" if metrics.slo_attainment is None else percent(metrics.slo_attainment),
            significant(metrics.requests_per_s),
            time_cell(metrics.tpot_s.mean),
        )
        for label, metrics in view.metrics.items()
    ]
    return [
        TextTable(("TTFT", "Mean", "± 95%", "P50", "P99", "vs fastest", "Verdict"), first_tokens),
        TextTable(("Mean TTFT's parts", *_TTFT_PARTS.values()), parts),
        TextTable(("Throughput", "Tokens/s/GPU", "Goodput", "Within SLO", "Requests/s", "Per token"), rates),
    ]


def _warnings(view: View) -> list[str]:
    if growing := [label for label, metrics in view.metrics.items() if metrics.queue_growing]:
        return [
            f"On {listed(growing)} waits were still growing at the end: requests may come faster than they can be "
            "served, and TTFT then depends on how long the run is."
        ]
    return []


def _notes(view: View) -> list[str]:
    first = next(iter(view.metrics.values()))
    network = (
        "the network is measured, with real packets" if view.real_packets else "this engine models the network too"
    )
    lines = [
        f"Compute is modelled; {network}.",
        f"Counted: {counted(first.requests, 'request')}, after a warm-up of {first.warm_up_requests:,}. "
        f"Goodput is the output of the requests that got their first token within {time_cell(first.slo.ttft_s)}, and "
        f"later tokens within {time_cell(first.slo.tpot_s)} each, on average.",
    ]
    begin_s, end_s = first.measured_s or (0, 0)
    if end_s - begin_s < 2 * (first.latency_s or 0):
        lines.append(
            "Throughput is only approximate: it was measured for less than twice a request's mean latency. "
            "Raise workload.requests."
        )
    return lines

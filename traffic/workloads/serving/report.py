"""The tables and plots of a `serving` run."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from zcube.testbed.io.text_table import TextTable, time_cell
from zcube.testbed.io.units import format_size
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
from zcube.traffic.workloads.serving.steady_state import OVERLOADED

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
    "fabric with the same NICs, and no other traffic than the listed transfers, would have taken."
)
_METHODS = {
    "all": "Every dispatch and combine was played flow by flow. They are not listed as transfers.",
    "aggregate": "Dispatch and combine were played in aggregate; set workload.exchanges to all to play each one.",
    "merged": "The dispatches and combines of many layers were merged into large transfers, which delay caches more "
    "unevenly than real ones do.",
}

View = WorkloadView[ServingMetrics]


class ServingReport(Report[ServingMetrics]):
    shows_slowdown = False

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
    experts = [
        (label, format_size(sent.kv), format_size(sent.experts), time_cell(delay.ttft), time_cell(delay.tpot))
        for label, metrics in view.metrics.items()
        if (sent := metrics.network_bytes) and (delay := metrics.expert_delay_s) and sent.experts
    ]
    expert_headings = ("On the fabric", "Caches", "Experts", "Experts in TTFT's compute", "Experts in TPOT")
    return [
        TextTable(("TTFT", "Mean", "± 95%", "P50", "P99", "vs fastest", "Verdict"), first_tokens),
        TextTable(("Mean TTFT's parts", *_TTFT_PARTS.values()), parts),
        TextTable(("Throughput", "Tokens/s/GPU", "Goodput", "Within SLO", "Requests/s", "Per token"), rates),
        *([TextTable(expert_headings, experts)] if experts else []),
    ]


def _warnings(view: View) -> list[str]:
    warnings, unsteady = [], defaultdict(list)
    if growing := [label for label, metrics in view.metrics.items() if metrics.queue_growing]:
        warnings.append(
            f"On {listed(growing)} waits were still growing at the end: requests may come faster than they can be "
            "served, and TTFT then depends on how long the run is."
        )
    for label, metrics in view.metrics.items():
        if metrics.unsteady_because:
            unsteady[metrics.unsteady_because].append(label)
    for cause, labels in unsteady.items():
        advice = "Lower the load, or set workload.clients" if cause == OVERLOADED else "Raise workload.requests"
        warnings.append(
            f"On {listed(labels)} the run has no steady state, so no throughput is given: {cause}. {advice}."
        )
    return warnings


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
    if judged := {
        label: metrics.at_slo_percentile for label, metrics in view.metrics.items() if metrics.at_slo_percentile
    }:
        met = [label for label, values in judged.items() if values.met]
        lines.append(f"The SLO, {first.slo.describe()}, is met on {listed(met) if met else 'no fabric'}.")
    if first.prefix_hits:
        hits = [f"{percent(metrics.prefix_hits or 0)} on {label}" for label, metrics in view.metrics.items()]
        lines.append(f"Prefix hits after the warm-up: {listed(hits)}.")
    if first.exchanges:
        lines.append(_METHODS[first.exchanges])
    begin_s, end_s = first.measured_s or (0, 0)
    if first.tokens_per_s_per_gpu and end_s - begin_s < 2 * (first.latency_s or 0):
        lines.append(
            "Throughput is only approximate: it was measured for less than twice a request's mean latency. "
            "Raise workload.requests."
        )
    return lines

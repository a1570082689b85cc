"""The tables of a `serving` run, as text."""

from typing import Any

from zcube.reports.cells import TextTable, against_fastest, margin, time, verdict
from zcube.testbed.io.wording import counted, listed, percent, significant

PARTS = {
    "queue": "Queueing",
    "compute": "Compute",
    "unavoidable_network": "Network, unavoidable",
    "avoidable_network": "Network, avoidable",
}
PREFILL_STATES = {
    "computing": "Computing",
    "held_by_network": "Memory held by caches on their way",
    "held_by_decode": "Memory held for want of room in decode",
    "idle": "No request",
}


def served(fabrics: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {label: figures for label, figures in fabrics.items() if "ttft_s" in figures}


def grids(fabrics: dict[str, dict[str, Any]], comparison: dict[str, Any]) -> list[TextTable]:
    fabrics = served(fabrics)
    first_tokens = [
        (
            label,
            time(own["ttft_s"]["mean"]),
            margin(own["ttft_s"]),
            time(own["ttft_s"]["p50"]),
            time(own["ttft_s"]["p99"]),
            against_fastest(label, comparison),
            verdict(own),
        )
        for label, own in fabrics.items()
    ]
    parts = [(label, *(time((own["ttft_parts_s"] or {}).get(key)) for key in PARTS)) for label, own in fabrics.items()]
    rates = [
        (
            label,
            significant(own["tokens_per_s_per_gpu"]),
            significant(own["goodput_tokens_per_s_per_gpu"]),
            "–" if own["slo_attainment"] is None else percent(own["slo_attainment"]),
            significant(own["requests_per_s"]),
            time(own["tpot_s"]["mean"]),
        )
        for label, own in fabrics.items()
    ]
    return [
        TextTable(("TTFT", "Mean", "± 95%", "P50", "P99", "vs fastest", "Verdict"), first_tokens),
        TextTable(("Mean TTFT's parts", *PARTS.values()), parts),
        TextTable(("Throughput", "Tokens/s/GPU", "Goodput", "Within SLO", "Requests/s", "Per token"), rates),
    ]


def warnings(fabrics: dict[str, dict[str, Any]]) -> list[str]:
    if growing := [label for label, own in served(fabrics).items() if own["queue_growing"]]:
        return [
            f"On {listed(growing)} waits were still growing at the end: requests may come faster than they can be "
            "served, and TTFT then depends on how long the run is."
        ]
    return []


def notes(fabrics: dict[str, dict[str, Any]], engine: str) -> list[str]:
    first = next(iter(served(fabrics).values()))
    network = "so is the network, on this engine" if engine == "fluid" else "the network is measured, with real packets"
    lines = [
        f"Compute is modelled; {network}.",
        f"Counted: {counted(first['requests'], 'request')}, after a warm-up of {first['warm_up_requests']:,}. "
        f"Goodput is the output of those with a first token within {time(first['slo']['ttft_s'])}, and "
        f"{time(first['slo']['tpot_s'])} for each later one.",
    ]
    begin_s, end_s = first["measured_s"] or (0, 0)
    if end_s - begin_s < 2 * (first["latency_s"] or 0):
        lines.append("Throughput is rough: it was measured for under two requests' lifetimes. Ask for more requests.")
    return lines

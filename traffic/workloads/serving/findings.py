"""Says in words which fabric served better, and why."""

from collections.abc import Sequence
from typing import Any

from zcube.analysis.findings import RESOLUTION, caveats, rank
from zcube.analysis.measurement import Measurement
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed, percent, significant
from zcube.testbed.statistics.summaries import p99_caveat
from zcube.traffic.workloads.serving.requests import log_of, ttft_s

_WORTH_NAMING = 0.005


def compare_serving(measurements: Sequence[Measurement], figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """By TTFT, request by request."""
    times_s = {
        m.label: {request.id: ttft_s(request) or 0.0 for request in log.requests[log.warm_up :]}
        for m in measurements
        if (log := log_of(m)) and figures[m.label]["ttft_s"]["mean"] is not None
    }
    ranking = rank(times_s)
    served = [own for own in figures.values() if "ttft_s" in own]
    finding = _first_tokens(ranking, {label: figures[label]["ttft_s"]["mean"] for label in times_s})
    finding += _throughput({label: own for label, own in figures.items() if own.get("tokens_per_s_per_gpu")})
    return ranking | {
        "finding": caveats(finding, measurements, figures),
        "p99_caveat": p99_caveat(served[0]["requests"], "request"),
    }


def _first_tokens(ranking: dict[str, Any], means_s: dict[str, float]) -> str:
    if not means_s:
        return "No comparison: no fabric gave every request a first token."
    winners = ranking["winners"] or list(means_s)
    best = format_time(min(means_s.values()))
    if len(means_s) == 1:
        return f"On {winners[0]} the first token came after {best} on average; no other fabric has a figure."
    gaps = [
        f"{label} took {percent(gap['relative'])} longer"
        for label, gap in ranking["differences"].items()
        if gap["clear"]
    ]
    if not gaps:
        return f"No clear difference in time to first token between {listed(winners)}: about {best} on average."
    return f"First tokens came soonest on {listed(winners)}, after {best} on average; {listed(gaps)}."


def _throughput(figures: dict[str, dict[str, Any]]) -> str:
    if not figures:
        return ""
    rates = {label: own["tokens_per_s_per_gpu"] for label, own in figures.items()}
    best = max(rates.values())
    behind = {label: 1 - rate / best for label, rate in rates.items() if rate < (1 - RESOLUTION) * best}
    sentence = f" Throughput is {significant(best)} tokens/s per GPU"
    if behind:
        losses = [f"{percent(loss)} less on {label}" for label, loss in behind.items()]
        return f"{sentence} on {listed([label for label in rates if label not in behind])}, and {listed(losses)}."
    sentence += f", within {RESOLUTION:.0%} on all." if len(rates) > 1 else "."
    if offered := next(iter(figures.values()))["offered_tokens_per_s_per_gpu"]:
        sentence += (
            f" The arrivals ask for {significant(offered)}; set workload.clients to find what a fabric can give."
        )
    return sentence


def explain_serving(figures: dict[str, Any]) -> str:
    sentences = []
    if figures["failed_requests"]:
        sentences.append(f"{counted(figures['failed_requests'], 'request')} failed, with no path for the cache.")
    if parts := figures["ttft_parts_s"]:
        share = (parts["unavoidable_network"] + parts["avoidable_network"]) / sum(parts.values())
        sentences.append(f"Sending caches is {percent(share)} of TTFT.")
        if (waited := (figures["decode_wait_s"] or 0) / sum(parts.values())) >= _WORTH_NAMING:
            sentences.append(f"Waiting for room in decode is {percent(waited)} of it.")
    if states := figures["prefill_time"]:
        reasons = {
            "held_by_network": "with its memory full of caches still on their way",
            "held_by_decode": "because decode had no room",
        }
        stalls = [f"{percent(states[key])} {why}" for key, why in reasons.items() if states[key] >= _WORTH_NAMING]
        stalled = f", and stood still for {listed(stalls)}" if stalls else ""
        sentences.append(f"Prefill computed for {percent(states['computing'])} of the time{stalled}.")
    if waiting := figures["decode_memory_waiting"]:
        sentences.append(f"Of decode's memory in use, {percent(waiting)} was waiting for a cache.")
    return " ".join(sentences)

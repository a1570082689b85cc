"""Says in words which fabric served better, and why."""

from collections.abc import Mapping

from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed, percent, significant
from zcube.testbed.statistics.ranking import RESOLUTION, Ranking, rank
from zcube.testbed.statistics.summaries import p99_caveat
from zcube.traffic.workloads.base.analysis import Comparison
from zcube.traffic.workloads.serving.metrics import ServingMetrics
from zcube.traffic.workloads.serving.record import ServingRecord
from zcube.traffic.workloads.serving.requests import ttft_s

_MIN_SHARE_MENTIONED = 0.005


def compare_serving(records: Mapping[str, ServingRecord], metrics: Mapping[str, ServingMetrics]) -> Comparison:
    """Compare the fabrics by time to first token, request by request."""
    means_s = {label: fabric.ttft_s.mean for label, fabric in metrics.items() if fabric.ttft_s.mean is not None}
    ranking = rank(
        {label: {request.id: ttft_s(request) or 0.0 for request in records[label].measured} for label in means_s}
    )
    finding = _ttft_finding(ranking, means_s) + _tpot_finding(metrics) + _throughput_finding(metrics)
    return Comparison(ranking, finding, p99_caveat(next(iter(metrics.values())).requests, "request"))


def explain_serving(metrics: ServingMetrics) -> str:
    """Say where the time went on one fabric."""
    sentences = []
    if metrics.failed_requests:
        sentences.append(f"{counted(metrics.failed_requests, 'request')} failed, for lack of a path.")
    if metrics.retried_requests:
        sentences.append(f"{counted(metrics.retried_requests, 'request')} had to start again after a failure.")
    if parts := metrics.ttft_parts_s:
        network_s = parts.unavoidable_network + parts.avoidable_network
        total_s = parts.queue + parts.compute + network_s
        if network_s:
            sentences.append(f"Sending caches is {percent(network_s / total_s)} of TTFT.")
        if (delay := metrics.expert_delay_s) and (delay.ttft or delay.tpot):
            sentences.append(
                f"Dispatch and combine are {percent(delay.ttft / total_s)} of TTFT, and "
                f"{percent(delay.tpot / (metrics.tpot_s.mean or 1))} of the time per output token."
            )
        if (waited := (metrics.decode_wait_s or 0) / total_s) >= _MIN_SHARE_MENTIONED:
            sentences.append(f"Waiting for room in decode is {percent(waited)} of it.")
    if prefill := metrics.prefill_time:
        reasons = {
            "with its memory full of caches still on their way": prefill.held_by_network,
            "because decode had no room": prefill.held_by_decode,
        }
        stalls = [f"{percent(share)} {why}" for why, share in reasons.items() if share >= _MIN_SHARE_MENTIONED]
        stalled = f", and stood still for {listed(stalls)}" if stalls else ""
        sentences.append(f"Prefill computed for {percent(prefill.computing)} of the time{stalled}.")
    if waiting := metrics.decode_memory_waiting:
        sentences.append(f"Of decode's memory in use, {percent(waiting)} was waiting for a cache.")
    return " ".join(sentences)


def _ttft_finding(ranking: Ranking, means_s: Mapping[str, float]) -> str:
    if not means_s:
        return "No comparison: no fabric gave every request a first token."
    winners = ranking.leaders() or list(means_s)
    best = format_time(min(means_s.values()))
    if len(means_s) == 1:
        return f"On {winners[0]} the first token came after {best} on average; no other fabric has a result."
    if gaps := ranking.clear_gaps():
        soonest = f"First tokens came soonest on {listed(winners)}, after {best} on average"
        return f"{soonest}; {listed(gaps)}.{ranking.unclear_gaps()}"
    return f"No clear difference in time to first token between {listed(winners)}: about {best} on average."


def _tpot_finding(metrics: Mapping[str, ServingMetrics]) -> str:
    """Only experts on the fabric can make it differ by much."""
    times_s = {
        label: fabric.tpot_s.mean for label, fabric in metrics.items() if fabric.exchanges and fabric.tpot_s.mean
    }
    if len(times_s) < 2:
        return ""
    best_s = min(times_s.values())
    slower = [
        f"{percent(time_s / best_s - 1)} longer on {label}"
        for label, time_s in times_s.items()
        if time_s > (1 + RESOLUTION) * best_s
    ]
    rest = f"at best, and {listed(slower)}" if slower else f"within {RESOLUTION:.0%} on all"
    return f" Later tokens took {format_time(best_s)} each, {rest}."


def _throughput_finding(metrics: Mapping[str, ServingMetrics]) -> str:
    rates = {label: fabric.tokens_per_s_per_gpu for label, fabric in metrics.items() if fabric.tokens_per_s_per_gpu}
    if not rates:
        return ""
    best = max(rates.values())
    behind = {label: 1 - rate / best for label, rate in rates.items() if rate < (1 - RESOLUTION) * best}
    sentence = f" Throughput is {significant(best)} tokens/s per GPU"
    if behind:
        losses = [f"{percent(loss)} less on {label}" for label, loss in behind.items()]
        return f"{sentence} on {listed([label for label in rates if label not in behind])}, and {listed(losses)}."
    where = "all" if len(rates) == len(metrics) else listed(list(rates))
    sentence += (
        f", within {RESOLUTION:.0%} on {where}." if len(rates) > 1 else f" on {where}." if where != "all" else "."
    )
    if offered := metrics[next(iter(rates))].offered_tokens_per_s_per_gpu:
        sentence += (
            f" The arrivals ask for {significant(offered)}; set workload.clients to find what a fabric can give."
        )
    return sentence

"""How long each transfer would take if nothing else were sent. A slowdown is measured against this."""

from collections.abc import Sequence

from zcube.results.run import Run
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.roce_settings import Roce, resolve


def alone_times(run: Run) -> dict[int, float]:
    """By transfer id: its bytes at the NIC's rate. If the engine models them, headers and latency are added."""
    job, rates_bps = run.job, [port.rate_bps for port in run.job.fabric.ports]
    wire_s = Memo[tuple[int, bool], float](lambda key: 8 * key[0] / (job.fabric.nic_bps if key[1] else job.nvlink_bps))
    times_s = {
        outcome.transfer.id: wire_s[outcome.transfer.size_bytes, outcome.over_fabric] for outcome in run.outcomes
    }
    if not run.roce or run.emulation:
        return times_s
    roce = resolve(job.transport.roce)
    for outcome in run.outcomes:
        if outcome.legs:
            shortest = min(outcome.legs, key=lambda leg: len(leg.ports))
            with_headers_s = times_s[outcome.transfer.id] * roce.packet_bytes / roce.mtu
            times_s[outcome.transfer.id] = with_headers_s + _latency_s(shortest, roce, rates_bps)
    return times_s


def _latency_s(leg: Leg, roce: Roce, rates_bps: Sequence[float]) -> float:
    """Each switch stores a whole packet before it forwards it."""
    packet_bits = 8 * (min(leg.size_bytes, roce.mtu) + roce.header)
    delay_s = (len(leg.ports) * roce.link_delay_us + (len(leg.ports) - 1) * roce.switch_delay_us) * 1e-6
    return delay_s + sum(packet_bits / rates_bps[port] for port in leg.ports[1:])

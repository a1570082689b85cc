"""A fabric with its GPUs, as the study sees it: what it costs, and how large a batch it decodes within a limit.

A max-min fair network is linear: twice the bytes, or half the rates, take twice the time. So one run of a fabric's
exchanges gives their times for every batch and every link rate.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from scenarios.steps.figures import mean_s
from testbed.fabric import Fabric
from traffic.collectives.program import StepLog
from traffic.moe.decoder import Decoder, Part, parts
from traffic.moe.hardware import NetworkPrices
from traffic.moe.settings import DecodeStep


class Exchange(NamedTuple):
    latency_s: float
    slowdown: float  # its time without latency, over that of its bytes at a GPU's full rate


class Parts(NamedTuple):
    """What each GPU's share of the network is made of, in units of the GPU's rate."""

    switch_ports: float
    copper: float
    optics: float


@dataclass(frozen=True)
class System:
    kind: str
    switchless: bool
    has_nics: bool
    parts: Parts
    exchanges: dict[Part, Exchange]
    hottest: float  # the busiest GPU's tokens, over an even share
    decoder: Decoder
    prices: NetworkPrices
    link_share: float = 1.0  # of the GPU's own links' rate
    latency_factor: float = 1.0

    @classmethod
    def measured(cls, fabric: Fabric, log: StepLog) -> "System | None":
        """None if the run did not finish."""
        step, exchanges = log.subject, dict[Part, Exchange]()
        assert isinstance(step, DecodeStep)
        for part in ("dispatch", "combine"):
            if (time_s := mean_s(log.named(part))) is None:
                return None
            latency_s = fmean(span.latency_s for span in log.named(part))
            alone_s = 8 * step.decoder.exchanged_bytes(part, step.settings.batch / step.halves) / fabric.nic_bps
            exchanges[part] = Exchange(latency_s, (time_s - latency_s) / alone_s)
        hottest = fmean(float(step.popularity(layer).max()) for layer in range(step.layers)) * fabric.gpus
        made_of, has_nics = _parts(fabric, step.hardware.copper_gpus), fabric.gpus_per_server > 1
        return cls(
            fabric.kind, fabric.switchless, has_nics, made_of, exchanges, hottest, step.decoder, step.hardware.prices
        )

    @property
    def rate_bps(self) -> float:
        return self.decoder.gpu.nic if self.has_nics else self.decoder.gpu.link * self.link_share

    def network_usd(self) -> float:
        """For each GPU. Inside a server there is a scale-up network of one tier."""
        prices = self.prices
        per_gbps = (prices.switch_per_tbps / 1000, prices.copper_per_gbps, prices.optics_per_gbps)
        usd = self.rate_bps / 1e9 * sum(amount * price for amount, price in zip(self.parts, per_gbps, strict=True))
        in_server_usd = self.decoder.gpu.link / 1e9 * sum(per_gbps[:2]) + self.rate_bps / 1e9 * prices.nic_per_gbps
        return usd + in_server_usd * self.has_nics

    def step_s(self, batch: int, halves: int) -> float:
        """The workload's own schedule, for its busiest GPU."""
        decoder, share = self.decoder, batch / halves

        def lasts_s(part: Part) -> float:
            if not (exchange := self.exchanges.get(part)):
                return decoder.compute_s(part, share, self.hottest)
            sending_s = 8 * decoder.exchanged_bytes(part, share) / self.rate_bps * exchange.slowdown
            return exchange.latency_s * self.latency_factor + sending_s

        layer = [(half, part in self.exchanges, lasts_s(part)) for part, half in parts(halves)]
        data_s, free_s = [0.0] * halves, [0.0, 0.0]
        for half, stream, time_s in layer * decoder.model.moe_layers:
            data_s[half] = free_s[stream] = max(data_s[half], free_s[stream]) + time_s
        return max(data_s) + decoder.outside_experts_s(batch)

    def best(self, limit_s: float) -> dict[str, Any]:
        """The largest batch that meets the limit, with overlap or without, whichever gives more tokens."""
        most, usd = self.decoder.largest_batch(), self.decoder.gpu.usd + self.network_usd()
        found: dict[str, Any] = {
            "batch": 0,
            "overlap": False,
            "tpot_s": None,
            "tokens_per_s_per_gpu": 0.0,
            "held_by": "memory",
        }
        for halves in (1, 2) if most else ():
            batches = range(halves, most + 1)
            if not (count := bisect_right(batches, limit_s, key=partial(self.step_s, halves=halves))):
                continue
            batch = batches[count - 1]
            if (rate := batch / (time_s := self.step_s(batch, halves))) > found["tokens_per_s_per_gpu"]:
                held_by = "memory" if batch == most else "the limit"
                found = {
                    "batch": batch,
                    "overlap": halves == 2,
                    "tpot_s": time_s,
                    "tokens_per_s_per_gpu": rate,
                    "held_by": held_by,
                }
        if most and not found["batch"]:
            found |= {"tpot_s": self.step_s(1, 1), "held_by": "the limit"}
        return found | {"usd_per_gpu": usd, "tokens_per_s_per_usd": found["tokens_per_s_per_gpu"] / usd}


def _parts(fabric: Fabric, copper_gpus: int) -> Parts:
    rates_bps = {True: 0.0, False: 0.0}  # by whether it is copper
    for port in fabric.cabled_ports:
        near, far = fabric.gpu_of(fabric.ports[port].node), fabric.gpu_of(fabric.far_node(port))
        own_link = near is not None and fabric.gpus_per_server == 1
        rates_bps[own_link and (far is None or far // copper_gpus == (near or 0) // copper_gpus)] += fabric.ports[
            port
        ].rate_bps
    switch_bps = sum(map(fabric.capacity_bps, fabric.boxed_switches))
    return Parts(
        *(total_bps / fabric.gpus / fabric.nic_bps for total_bps in (switch_bps, rates_bps[True], rates_bps[False]))
    )

"""A fabric with its GPUs, as the study sees it: what it costs, and how large a batch it decodes within a limit.

A max-min fair network is linear: twice the bytes, or half the rates, take twice the time. So along one chain of
transfers an exchange's time is a line in its bytes, and the exchange takes the highest of a few such lines.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.playback import Job
from zcube.traffic.workloads.collective.analysis import mean_s
from zcube.traffic.workloads.collective.program import StepLog, Stepping
from zcube.traffic.workloads.moe.decoder import Decoder, Part, parts
from zcube.traffic.workloads.moe.hardware import NetworkPrices
from zcube.traffic.workloads.moe.settings import DecodeStep


class Line(NamedTuple):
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
    exchanges: dict[Part, list[Line]]
    over_nvlink: float  # the share of a GPU's bytes
    hottest: float  # the busiest GPU's tokens, over an even share
    decoder: Decoder
    prices: NetworkPrices
    link_share: float = 1.0  # of the GPU's own links' rate
    latency_factor: float = 1.0

    @classmethod
    def of(cls, job: Job) -> "System":
        """Plays the exchanges on the fluid engine, with nothing failing, and with NVLink left to be added."""
        fabric, workload = job.router.fabric, job.workload
        assert isinstance(workload, Stepping)
        step = workload.case.subject
        exchanges: dict[Part, list[Line]] = {"dispatch": [], "combine": []}
        assert isinstance(step, DecodeStep)
        # In a grid, which chain is the slowest depends on whether bytes or hops weigh more.
        for factor in (1e-3, 1, 1e3) if fabric.switchless else (1,):
            case = replace(workload.case, hop_latency_s=workload.case.hop_latency_s * factor)
            log = simulate(Job(job.router, Stepping(case, workload.queue_pairs), job.seed, math.inf)).log
            assert isinstance(log, StepLog)
            for part, lines in exchanges.items():
                latency_s = fmean(span.latency_s for span in log.named(part))
                alone_s = 8 * step.decoder.exchanged_bytes(part, step.settings.batch / step.halves) / fabric.nic_bps
                lines.append(Line(latency_s / factor, ((mean_s(log.named(part)) or 0) - latency_s) / alone_s))
        size = fabric.gpus_per_server
        return cls(
            fabric.kind,
            fabric.switchless,
            size > 1,
            _parts(fabric, step.hardware.copper_gpus),
            exchanges,
            (size - 1) / (size if step.settings.pxn else fabric.gpus),
            fmean(float(step.popularity(layer).max()) for layer in range(step.layers)) * fabric.gpus,
            step.decoder,
            step.hardware.prices,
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
            if not (lines := self.exchanges.get(part)):
                return decoder.compute_s(part, share, self.hottest)
            bits = 8 * decoder.exchanged_bytes(part, share)
            times_s = (line.latency_s * self.latency_factor + bits / self.rate_bps * line.slowdown for line in lines)
            return max(*times_s, bits * self.over_nvlink * self.hottest / decoder.gpu.link)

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
        # A switch stands among as many of its GPUs as copper reaches.
        beside = (
            fabric.ports[peer(port)].number <= copper_gpus
            if far is None
            else far // copper_gpus == (near or 0) // copper_gpus
        )
        rates_bps[near is not None and fabric.gpus_per_server == 1 and beside] += fabric.ports[port].rate_bps
    switch_bps = sum(map(fabric.capacity_bps, fabric.boxed_switches))
    return Parts(
        *(total_bps / fabric.gpus / fabric.nic_bps for total_bps in (switch_bps, rates_bps[True], rates_bps[False]))
    )

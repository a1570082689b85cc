"""A fabric with its GPUs, as the study sees it: what it costs, and how large a batch it decodes within a limit.

A max-min fair network is linear: twice the bytes, or half the rates, take twice the time. So along one chain of
transfers an exchange's time is a line in its bytes, and the exchange takes the highest of a few such lines.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.job import Job
from zcube.traffic.workloads.collective.program import ProgramRecord, ProgramWorkload, mean_time_s
from zcube.traffic.workloads.moe.decoder import Decoder, Part, parts
from zcube.traffic.workloads.moe.hardware import NetworkPrices
from zcube.traffic.workloads.moe.settings import DecodeStep
from zcube.traffic.workloads.moe.study_results import BestBatch, ExchangeLine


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
    exchanges: dict[Part, list[ExchangeLine]]
    over_nvlink: float  # the share of a GPU's bytes
    hottest: float  # the busiest GPU's tokens, over an even share
    decoder: Decoder
    prices: NetworkPrices
    link_share: float = 1.0  # of the GPU's own links' rate
    latency_factor: float = 1.0

    @classmethod
    def of(cls, job: Job) -> "System":
        """Plays the exchanges on the fluid engine, with nothing failing, and with NVLink left to be added."""
        fabric, workload = job.fabric, decode_workload(job)
        step = workload.subject
        exchanges: dict[Part, list[ExchangeLine]] = {"dispatch": [], "combine": []}
        # In a grid, which chain is the slowest depends on whether bytes or hops weigh more.
        for factor in (1e-3, 1, 1e3) if fabric.switchless else (1,):
            named = replace(job.workloads[0], workload=replace(workload, hop_latency_s=workload.hop_latency_s * factor))
            record = simulate(Job(job.router, (named,), job.seed, math.inf)).records[named.name]
            assert isinstance(record, ProgramRecord)
            for part, lines in exchanges.items():
                latency_s = fmean(span.latency_s for span in record.named(part))
                alone_s = 8 * step.decoder.exchanged_bytes(part, step.settings.batch / step.halves) / fabric.nic_bps
                slowdown = ((mean_time_s(record.named(part)) or 0) - latency_s) / alone_s
                lines.append(ExchangeLine(latency_s=latency_s / factor, slowdown=slowdown))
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

    def best_batch(self, limit_s: float) -> BestBatch:
        """The largest batch that meets the limit, with overlap or without, whichever gives more tokens."""
        most, usd = self.decoder.largest_batch(), self.decoder.gpu.usd + self.network_usd()
        batch, overlap, rate = 0, False, 0.0
        tpot_s = self.step_s(1, 1) if most else None
        for halves in (1, 2) if most else ():
            batches = range(halves, most + 1)
            if count := bisect_right(batches, limit_s, key=partial(self.step_s, halves=halves)):
                largest = batches[count - 1]
                time_s = self.step_s(largest, halves)
                if largest / time_s > rate:
                    batch, overlap, tpot_s, rate = largest, halves == 2, time_s, largest / time_s
        return BestBatch(
            batch=batch,
            overlap=overlap,
            tpot_s=tpot_s,
            tokens_per_s_per_gpu=rate,
            held_by="memory" if batch == most else "the limit",
            usd_per_gpu=usd,
            tokens_per_s_per_usd=rate / usd,
        )


def decode_workload(job: Job) -> ProgramWorkload[DecodeStep]:
    """The first `moe` workload of a job."""
    workloads = (named.workload for named in job.workloads)
    return next(w for w in workloads if isinstance(w, ProgramWorkload) and isinstance(w.subject, DecodeStep))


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

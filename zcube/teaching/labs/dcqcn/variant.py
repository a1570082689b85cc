"""Each student has their own incast and their own limits. The goals come from trial runs, so they can be met."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from statistics import median
from typing import NamedTuple

from zcube.teaching.modelled import modelled_flows

_LINK_USE = 0.92  # the goal, unless most of the trial runs fall short of it
_QUEUE_MARGIN = 1.15
_LONGEST_QUEUE = 1.5  # times the lowest kmin that is allowed


class Result(NamedTuple):
    time_ms: float
    queue_kb: float


@dataclass(frozen=True)
class Incast:
    nic_gbps: int
    senders: int
    size_mb: int

    @property
    def flows(self) -> str:
        return "start_s,src,dst,bytes\n" + "".join(f"0,g{src + 1},g0,{self.size_mb}MB\n" for src in range(self.senders))

    @property
    def spec(self) -> str:
        return f"clos,gpus=16,per_leaf=16,gpus_per_server=1,nic={self.nic_gbps}G"

    @property
    def ideal_ms(self) -> float:
        return 8 * self.senders * self.size_mb / self.nic_gbps

    def run(self, settings: Mapping[str, object]) -> Result:
        run = modelled_flows("roce", self.spec, self.flows, queue_pairs=1, roce=settings)
        assert run.mean_queued_bytes is not None
        time_s = max(outcome.completion_s or math.inf for outcome in run.over_fabric)
        return Result(1e3 * time_s, run.mean_queued_bytes[run.over_fabric[0].routes[0].ports[-1]] / 1e3)


@dataclass(frozen=True)
class Variant:
    incast: Incast
    burst_senders: int
    burst_kb: int
    burst_queue_kb: int
    least_timer_us: int
    goal: Result
    settings: Mapping[str, object]  # one tuning that meets the goal

    @property
    def burst_delay_us(self) -> float:
        return 8 * self.burst_queue_kb / self.incast.nic_gbps


def variant(random: Random) -> Variant:
    """With many senders on a slow link, the trial tunings recover too fast to hold any queue short. Draw again then."""
    while (drawn := _drawn(random)).goal.queue_kb > _LONGEST_QUEUE * drawn.burst_queue_kb:
        pass
    return drawn


def _drawn(random: Random) -> Variant:
    nic_gbps, senders = random.choice([100, 200, 400]), random.randrange(4, 13)
    incast = Incast(nic_gbps, senders, round(random.uniform(30, 50) * nic_gbps / 8 / senders))
    burst_senders, timer_us = random.randrange(3, 9), random.randrange(20, 55, 5)
    burst_kb = round(200 * 12 ** random.random() / (burst_senders - 1))
    kmin_kb = burst_kb * (burst_senders - 1)
    fixed = {"kmin": f"{kmin_kb}kB", "increase_timer_us": timer_us}
    tunings = [
        {**fixed, "kmax": f"{kmin_kb * width}kB", "pmax": pmax, "rai": f"{nic_gbps * step}M"}
        for width, pmax, step in itertools.product((2, 4), (0.3, 1), (1, 2))
    ]
    results = [incast.run(tuning) for tuning in tunings]
    time_ms = math.ceil(10 * max(incast.ideal_ms / _LINK_USE, median(result.time_ms for result in results))) / 10
    in_time = [result for result in results if result.time_ms <= time_ms]
    queue_kb = 10 * math.ceil(_QUEUE_MARGIN * median(result.queue_kb for result in in_time) / 10)
    best = tunings[results.index(min(in_time, key=lambda result: result.queue_kb))]
    return Variant(incast, burst_senders, burst_kb, kmin_kb, timer_us, Result(time_ms, queue_kb), best)

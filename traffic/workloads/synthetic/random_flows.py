"""Workload `random-flows`: Poisson arrivals between random GPUs, at a load."""

import random
from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import Count, Positive
from zcube.testbed.io.units import format_size, format_time
from zcube.testbed.io.wording import counted, percent
from zcube.traffic.workloads.base.settings import MAX_TRANSFERS, check_transfer_count
from zcube.traffic.workloads.common.arrivals import LATEST_START_S
from zcube.traffic.workloads.common.size_distribution import WEB_SEARCH, SizeDistribution
from zcube.traffic.workloads.synthetic.settings import Flow, Load, SyntheticSettings, outside, seconds_for, server_of

USUAL_FLOWS = 2000


class RandomFlows(SyntheticSettings):
    usual_sizes: ClassVar[SizeDistribution] = WEB_SEARCH

    load: Load = 0.3
    flows: Annotated[Count, Field(le=MAX_TRANSFERS)] | None = None
    duration_s: Annotated[Positive, Field(le=LATEST_START_S)] | None = None

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.flows and self.duration_s:
            raise InputError("flows and duration_s both say how long it runs; keep one")
        return self

    def fewest_transfers(self) -> int:
        return self.flows or 0

    def pairs(self, cluster: Cluster, mean_bytes: float, rng: random.Random) -> Iterator[Flow]:
        gap_s, start_s = seconds_for(max(1.0, mean_bytes), self.load, cluster), 0.0
        if self.duration_s:
            check_transfer_count(round(self.duration_s / gap_s))
        for _ in range(MAX_TRANSFERS if self.duration_s else self.flows or USUAL_FLOWS):
            server = server_of(src := rng.randrange(cluster.gpus), cluster)
            yield start_s, src, outside(server, rng.randrange(cluster.gpus - len(server)))
            start_s += gap_s * rng.expovariate(1)
            if self.duration_s and start_s > self.duration_s:
                return

    def notes(self, cluster: Cluster, mean_bytes: float, flows: list[Flow], sizes: list[int]) -> tuple[str, ...]:
        """A few large flows carry most bytes, so the load of one draw can be far from the one that was asked for."""
        if not (span_s := self.duration_s or flows[-1][0]):
            return ()
        drawn = seconds_for(sum(sizes), 1, cluster) / span_s
        if 8 * max(sizes) / cluster.nic > span_s / 3:
            remark(
                "The largest of the random flows lasts over a third of the time in which they arrive, so the fabric "
                "reaches no steady state, and slowdowns are too low. Ask for more flows."
            )
        return (
            f"{counted(len(flows), 'flow')} arrived in {format_time(span_s)}. The distribution's mean is "
            f"{format_size(mean_bytes)}; as drawn, the load is {percent(drawn)}, for {percent(self.load)} asked.",
        )

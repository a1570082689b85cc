"""Workloads `permutation`, `incast` and `all-to-all`: rounds of flows that start together."""

import random
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Count, Positive
from zcube.testbed.model.fabric import parse_gpu
from zcube.traffic.workloads.base.settings import MAX_TRANSFERS, check_transfer_count
from zcube.traffic.workloads.common.size_distribution import SizeDistribution
from zcube.traffic.workloads.synthetic.settings import Flow, Load, SyntheticSettings, outside, seconds_for, server_of

Pairs = list[tuple[int, int]]


class Pattern(SyntheticSettings):
    usual_sizes: ClassVar[SizeDistribution] = SizeDistribution((10e6,), (1,))

    rounds: Annotated[Count, Field(le=MAX_TRANSFERS)] = 1
    period_s: Positive | None = None
    load: Load | None = None

    @model_validator(mode="after")
    def _one_period(self) -> Self:
        if (self.rounds > 1) != bool(self.period_s or self.load) or (self.period_s and self.load):
            raise InputError("two or more rounds need either period_s or load, and a single round needs neither")
        return self

    @abstractmethod
    def one_round(self, cluster: Cluster, rng: random.Random) -> Pairs: ...

    def pairs(self, cluster: Cluster, mean_bytes: float, rng: random.Random) -> Iterator[Flow]:
        for number in range(self.rounds):
            pairs = self.one_round(cluster, rng)
            check_transfer_count(self.rounds * len(pairs))
            period_s = seconds_for(len(pairs) * mean_bytes, self.load, cluster) if self.load else self.period_s or 0.0
            yield from ((number * period_s, src, dst) for src, dst in pairs)


class Permutation(Pattern):
    def one_round(self, cluster: Cluster, rng: random.Random) -> Pairs:
        """Shuffle the receivers. A sender that has drawn a GPU of its own server then swaps with another sender."""
        gpus, size = cluster.gpus, cluster.gpus_per_server
        if 2 * size > gpus:
            raise InputError("a permutation between servers needs two whole ones; raise gpus, or lower gpus_per_server")
        receivers = rng.sample(range(gpus), gpus)
        for src in range(gpus):
            while receivers[src] // size == src // size:
                other = rng.randrange(gpus)
                if src // size not in (other // size, receivers[other] // size):
                    receivers[src], receivers[other] = receivers[other], receivers[src]
        return list(enumerate(receivers))


class Incast(Pattern):
    senders: Count = 8
    receiver: str | None = None  # by default a new one is drawn for each round

    def one_round(self, cluster: Cluster, rng: random.Random) -> Pairs:
        with located("receiver"):
            dst = parse_gpu(self.receiver, cluster.gpus) if self.receiver else rng.randrange(cluster.gpus)
        server = server_of(dst, cluster)
        if self.senders > (others := cluster.gpus - len(server)):
            raise InputError(f"senders is {self.senders:,}, but the other servers have {others:,} GPUs; ask for fewer")
        return [(outside(server, index), dst) for index in sorted(rng.sample(range(others), self.senders))]


class AllToAll(Pattern):
    def one_round(self, cluster: Cluster, rng: random.Random) -> Pairs:
        gpus, size = range(cluster.gpus), cluster.gpus_per_server
        check_transfer_count(len(gpus) * (len(gpus) - size))
        return [(src, dst) for src in gpus for dst in gpus if src // size != dst // size]

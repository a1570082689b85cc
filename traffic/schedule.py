"""An open-loop workload: transfers that start at set times, whatever the network does."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

from pydantic import Field

from testbed.errors import InputError
from testbed.fabrics.shape import Cluster
from testbed.settings import Count, Natural, Rate, Settings
from testbed.workload import Network, Stream, Transfer

MAX_TRANSFERS = 2_000_000
ONLY_CASE = "main"


QueuePairs = Annotated[Count, Field(le=256)]
Unit = Sequence[int]  # GPUs that send, or receive, one request together


class DecodePool(NamedTuple):
    """Where a request's cache could go instead. A request is one transfer for each GPU of a unit."""

    units: list[Unit]
    slots: int | None  # caches that a unit has room for
    decode_s: float  # for which a cache keeps its slot after it has arrived


@dataclass(frozen=True)
class Schedule:
    starts: tuple[tuple[float, Transfer], ...]
    queue_pairs: int
    background: tuple[Stream, ...] = ()
    first_id: int = 0
    pool: DecodePool | None = None

    def begin(self, network: Network) -> None:
        for start_s, transfer in self.starts:
            network.call_at(start_s, partial(network.send, transfer))

    def finished(self, network: Network, transfer: Transfer) -> None:
        pass

    def abandoned(self, network: Network, transfer: Transfer) -> None:
        pass


class BackgroundSettings(Settings):
    streams: Annotated[Natural, Field(le=16)] = 4  # each is two iperf3 processes
    rate: Rate = 20e9


class WorkloadSettings(Settings):
    """The settings that all workloads have."""

    type: str
    queue_pairs: QueuePairs = 2
    background: BackgroundSettings | None = None

    @abstractmethod
    def cases(self, cluster: Cluster, seed: int) -> dict[str, Schedule]:
        """The workloads to run, by name. Each is a comparison of its own; transfer ids differ between them."""

    def streams(self, cluster: Cluster, seed: int) -> tuple[Stream, ...]:
        """Background streams, from distinct random GPUs to the next server's GPU of the same rank."""
        if not self.background or not self.background.streams:
            return ()
        step = cluster.gpus_per_server
        if cluster.gpus < max(2 * step, self.background.streams):
            raise InputError("background traffic needs two servers, and a GPU for each stream")
        senders = random.Random(f"{seed}/background").sample(range(cluster.gpus), self.background.streams)
        return tuple(Stream(src, (src + step) % cluster.gpus, self.background.rate) for src in senders)


def check_transfer_count(count: int) -> None:
    if count > MAX_TRANSFERS:
        raise InputError(f"{count:,} transfers are over the limit of {MAX_TRANSFERS:,}; ask for fewer")

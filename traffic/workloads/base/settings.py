"""The settings that all workloads have, and what they make."""

import random
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar, Protocol

from pydantic import Field

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Count, Natural, Rate, Settings
from zcube.testbed.model.workload import Stream, Workload
from zcube.traffic.workloads.base.schedulers import SchedulerName

MAX_TRANSFERS = 2_000_000
ONLY_CASE = "main"

QueuePairs = Annotated[Count, Field(le=256)]


class Case(Protocol):
    """The same traffic for every fabric."""

    def workload(self, queue_pairs: int | None, scheduler: SchedulerName, seed: int) -> Workload:
        """As one fabric plays it, with its own number of queue pairs if it has one."""


class BackgroundSettings(Settings):
    streams: Annotated[Natural, Field(le=16)] = 4  # each is two iperf3 processes
    rate: Rate = 20e9


class WorkloadSettings(Settings):
    any_size: ClassVar[bool] = False  # whether a scenario's fabrics may differ in their number of GPUs

    type: str
    queue_pairs: QueuePairs = 2
    background: BackgroundSettings | None = None

    @abstractmethod
    def cases(self, cluster: Cluster, seed: int) -> Mapping[str, Case]:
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

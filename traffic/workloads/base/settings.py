"""The settings that all workloads have, and the cases that they make."""

import random
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Count, Natural, Rate, Settings
from zcube.testbed.model.limits import MAX_TRANSFERS as MAX_TRANSFERS
from zcube.testbed.model.limits import check_transfer_count as check_transfer_count
from zcube.testbed.model.workload import SenderName, Stream, Workload
from zcube.traffic.workloads.base.schedulers import Scheduler

QueuePairs = Annotated[Count, Field(le=256)]


@dataclass(frozen=True)
class Case:
    """Traffic that every fabric of a comparison gets."""

    workload: Workload
    notes: tuple[str, ...] = ()  # what a reader of the results should know of how it was made
    first_id: int = 0  # of its transfers
    # If a scheduler may choose its receivers: the workload as played with that scheduler.
    with_scheduler: Callable[[Scheduler], Workload] | None = None
    sender: SenderName = "builtin"


class BackgroundSettings(Settings):
    streams: Annotated[Natural, Field(le=16)] = 4  # each is two iperf3 processes
    rate: Rate = 20e9


class WorkloadSettings(Settings):
    """A workload's block in a scenario. A subclass adds its own keys, and turns them into cases."""

    any_size: ClassVar[bool] = False  # whether a scenario's fabrics may differ in their number of GPUs
    ids_restart: ClassVar[bool] = False  # whether every case numbers its transfers from zero, and so needs an offset

    type: str
    queue_pairs: QueuePairs = 2
    background: BackgroundSettings | None = None

    @abstractmethod
    def cases(self, cluster: Cluster, seed: int) -> Mapping[str, Case]:
        """The cases to run, by name. Each is a comparison of its own."""

    def fewest_transfers(self) -> int:
        """How many transfers each case has at least. With this, too many are refused before the cases are made."""
        return 0

    def companions(self) -> Mapping[str, "WorkloadSettings"]:
        """Other workloads that are written inside this block, by name."""
        return {}

    def check_can_share(self) -> None:
        """Raise an InputError if these settings need the fabric to themselves."""

    def streams(self, cluster: Cluster, seed: int) -> tuple[Stream, ...]:
        """Background streams, from distinct random GPUs to the next server's GPU of the same rank."""
        if not self.background or not self.background.streams:
            return ()
        step = cluster.gpus_per_server
        if cluster.gpus < max(2 * step, self.background.streams):
            raise InputError("background traffic needs two servers, and a GPU for each stream")
        senders = random.Random(f"{seed}/background").sample(range(cluster.gpus), self.background.streams)
        return tuple(Stream(src, (src + step) % cluster.gpus, self.background.rate) for src in senders)

"""An open-loop workload: transfers that start at set times, whatever the network does."""

from dataclasses import dataclass, replace
from functools import partial

from zcube.testbed.model.workload import Stream, Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import SchedulerName, refuse_scheduler
from zcube.traffic.workloads.common.placement import DecodePool, Placed


@dataclass(frozen=True)
class Schedule:
    starts: tuple[tuple[float, Transfer], ...]
    queue_pairs: int
    background: tuple[Stream, ...] = ()
    first_id: int = 0
    pool: DecodePool | None = None
    notes: tuple[str, ...] = ()
    log = None

    def workload(self, queue_pairs: int | None, scheduler: SchedulerName, seed: int) -> Workload:
        own = replace(self, queue_pairs=queue_pairs or self.queue_pairs)
        if not self.pool:
            refuse_scheduler(scheduler)
        elif scheduler != "random" or self.pool.slots:
            return Placed(own, self.starts, self.pool, scheduler, seed)
        return own

    def begin(self, network: WorkloadNetwork) -> None:
        for start_s, transfer in self.starts:
            network.call_at(start_s, partial(network.send, transfer))

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        pass

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        pass

"""An open-loop workload: transfers that start at set times, whatever the network does."""

from dataclasses import dataclass, replace
from functools import partial

from testbed.errors import InputError
from testbed.workload import Network, Stream, Transfer, Workload
from traffic.placement import DecodePool, Placed
from traffic.schedulers import SchedulerName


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
        if scheduler == "random" and not (self.pool and self.pool.slots):
            return own
        if not self.pool:
            raise InputError(
                f"the scheduler {scheduler} chooses receivers, but this workload names them; use kv-burst or serving"
            )
        return Placed(own, self.starts, self.pool, scheduler, seed)

    def begin(self, network: Network) -> None:
        for start_s, transfer in self.starts:
            network.call_at(start_s, partial(network.send, transfer))

    def finished(self, network: Network, transfer: Transfer) -> None:
        pass

    def abandoned(self, network: Network, transfer: Transfer) -> None:
        pass

"""An open-loop workload: transfers that start at set times, whatever the network does."""

from dataclasses import dataclass
from functools import partial

from zcube.testbed.model.workload import Transfer, Workload, WorkloadNetwork


@dataclass(frozen=True)
class Schedule(Workload):
    starts: tuple[tuple[float, Transfer], ...]  # pairs of a start time and a transfer

    def begin(self, network: WorkloadNetwork) -> None:
        for start_s, transfer in self.starts:
            network.call_at(start_s, partial(network.send, transfer))

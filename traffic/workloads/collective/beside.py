"""Two workloads on one fabric at the same time: dependent steps, and transfers that take no notice of them."""

from dataclasses import dataclass

from zcube.testbed.model.workload import Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import SchedulerName
from zcube.traffic.workloads.base.settings import Case
from zcube.traffic.workloads.collective.program import Stepping, Steps


@dataclass(frozen=True)
class Beside:
    steps: Steps
    other: Case

    def workload(self, queue_pairs: int | None, scheduler: SchedulerName, seed: int) -> Workload:
        """The scheduler is for the other's receivers."""
        return _Both(
            self.steps.workload(queue_pairs, "random", seed), self.other.workload(queue_pairs, scheduler, seed)
        )


class _Both:
    def __init__(self, steps: Stepping, other: Workload) -> None:
        self.queue_pairs, self.first_id = steps.queue_pairs, other.first_id
        self.background, self.notes = steps.background + other.background, steps.notes + other.notes
        self._steps, self._other = steps, other

    @property
    def log(self) -> object:
        return self._steps.log

    def begin(self, network: WorkloadNetwork) -> None:
        self._steps.begin(network)
        self._other.begin(network)

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._owner(transfer).finished(network, transfer)

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._owner(transfer).abandoned(network, transfer)

    def _owner(self, transfer: Transfer) -> Workload:
        return self._steps if transfer.id >= self._steps.first_id else self._other

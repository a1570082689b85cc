"""`serving` as a workload that engines play."""

from dataclasses import dataclass, replace

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.workload import BulkPriority, Medium, Planned, Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import Scheduler
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.record import Prompt, RequestRecord, ServingRecord
from zcube.traffic.workloads.serving.run import Policies, ServingRun
from zcube.traffic.workloads.serving.slo import Slo


@dataclass
class Service(Workload):
    deployment: Deployment
    policies: Policies
    prompts: list[Prompt]
    clients: int | None
    warm_up: int
    slo: Slo
    compute: str  # where its times come from

    @property
    def bulk_priority(self) -> BulkPriority:
        return self.policies.exchanges.priority

    def with_scheduler(self, scheduler: Scheduler) -> "Service":
        return replace(self, policies=self.policies._replace(scheduler=scheduler))

    def planned(self, fabric: Fabric) -> Planned:
        return Planned(sum(map(self.deployment.transfer_count, self.prompts)))

    def check_medium(self, medium: Medium) -> None:
        self.policies.exchanges.method(medium)

    def begin(self, network: WorkloadNetwork) -> None:
        deployment, requests = self.deployment, [RequestRecord(*numbered) for numbered in enumerate(self.prompts)]
        self._record = ServingRecord(
            requests,
            self.warm_up,
            self.clients,
            deployment.gpus,
            len(deployment.prefill.instances),
            self.slo,
            self.compute,
            deployment.handover_s,
        )
        self._run = ServingRun(network, deployment, self.policies, self._record)

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._run.transfer_ended(transfer, failed=False)

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._run.transfer_ended(transfer, failed=True)

    def changed(self, network: WorkloadNetwork) -> None:
        self._run.fabric_changed()

    def record(self) -> ServingRecord:
        return self._record

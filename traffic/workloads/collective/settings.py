"""The settings of workload `collective`, and those that it shares with `moe`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Count, NotNegative, Size
from zcube.traffic.workloads.base.settings import Case, WorkloadSettings
from zcube.traffic.workloads.base.workload_type import WORKLOADS, parse_workload
from zcube.traffic.workloads.collective.all_to_all import all_to_all
from zcube.traffic.workloads.collective.program import Program, ProgramWorkload
from zcube.traffic.workloads.collective.ring import ring

Operation = Literal["all-reduce", "all-gather", "reduce-scatter", "all-to-all"]


class ProgramSettings(WorkloadSettings):
    """The settings of workloads that play a `Program`."""

    any_size: ClassVar[bool] = True
    ids_restart: ClassVar[bool] = True

    pxn: bool = True
    hop_latency_s: Annotated[NotNegative, Field(le=1)] = 0.0
    beside: SerializeAsAny[WorkloadSettings] | None = None

    @field_validator("beside", mode="before")
    @classmethod
    def _parse_beside(cls, given: Any, info: ValidationInfo) -> WorkloadSettings:
        """Unless it sets its own `queue_pairs`, it has those of the workload that it is written in."""
        beside = parse_workload(given)
        if beside.any_size or beside.type == "serving" or WORKLOADS.plugin(beside.type):
            raise InputError(f"{beside.type} cannot stand here; list both workloads under `workloads`")
        if "queue_pairs" in beside.model_fields_set or "queue_pairs" not in info.data:
            return beside
        return beside.model_copy(update={"queue_pairs": info.data["queue_pairs"]})

    def companions(self) -> Mapping[str, WorkloadSettings]:
        return {"beside": self.beside} if self.beside else {}

    def program_case(self, subject: object, write: Callable[[Program], None], *notes: str) -> Case:
        if self.hop_latency_s:
            notes += (f"Each cable adds {self.hop_latency_s * 1e6:g} µs, as a wait after a transfer's last byte.",)
        return Case(ProgramWorkload(subject, partial(_on_whole_servers, write), self.hop_latency_s), notes)


class Collective(ProgramSettings):
    operation: Annotated[tuple[Operation, ...], Field(min_length=1)] = ("all-reduce",)
    size: Size = 64_000_000  # the size of one rank's whole buffer, as in nccl-tests
    iterations: Annotated[Count, Field(le=10_000)] = 1
    pxn: bool = False
    servers_at_once: Count | None = None  # how many servers a GPU sends to at a time, in an all-to-all

    @field_validator("operation", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> list[str]:
        names = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all")
        known = {name.replace("-", ""): name for name in names}
        listed = given if isinstance(given, list | tuple) else str(given).split(",")
        return [known.get("".join(filter(str.isalpha, str(name).lower())), name) for name in listed]

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        single_operations = [self.model_copy(update={"operation": (operation,)}) for operation in self.operation]
        return {single.operation[0]: self.program_case(single, single._write_program) for single in single_operations}

    def bus_factor(self, ranks: int) -> float:
        """Return the factor that turns algorithm bandwidth into bus bandwidth, as nccl-tests defines them."""
        return (2 if self.operation[0] == "all-reduce" else 1) * (ranks - 1) / ranks

    def _write_program(self, program: Program) -> None:
        gpus, ready = program.fabric.gpus, program.start()
        for iteration in range(self.iterations):
            if self.operation[0] == "all-to-all":
                done = all_to_all(
                    program,
                    ready,
                    np.full(gpus, float(self.size)),
                    np.full(gpus, 1 / gpus),
                    self.pxn,
                    self.servers_at_once,
                )
            else:
                done = ring(
                    program,
                    ready,
                    self.size,
                    scatter=self.operation[0] != "all-gather",
                    gather=self.operation[0] != "reduce-scatter",
                )
            ready = [program.add_span("iteration", ready, done)] * gpus
            if iteration == 0:
                program.check_room_for_repeats(self.iterations)


def _on_whole_servers(write: Callable[[Program], None], program: Program) -> None:
    gpus, size = program.fabric.gpus, program.fabric.gpus_per_server
    if gpus % size or gpus == size:
        raise InputError(
            f"this workload needs two or more whole servers, but the fabric has {gpus} GPUs with {size} per server; "
            "change gpus or gpus_per_server"
        )
    write(program)

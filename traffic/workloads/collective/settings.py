"""Workload `collective`, and the settings that it shares with `moe`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, SerializeAsAny, field_validator

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import Count, NotNegative, Size, validate_typed
from zcube.traffic.workloads.base.settings import ONLY_CASE, Case, WorkloadSettings
from zcube.traffic.workloads.collective.all_to_all import all_to_all
from zcube.traffic.workloads.collective.beside import Beside
from zcube.traffic.workloads.collective.program import Program, Steps
from zcube.traffic.workloads.collective.ring import ring
from zcube.traffic.workloads.flows.settings import Flows
from zcube.traffic.workloads.kv_burst.settings import KvBurst

Operation = Literal["all-reduce", "all-gather", "reduce-scatter", "all-to-all"]
Writer = tuple[object, Callable[[Program], None]]  # what a case is of, and what writes its program

_IDS_PER_CASE = 10**8


class StepSettings(WorkloadSettings):
    any_size: ClassVar[bool] = True

    pxn: bool = True
    hop_latency_s: Annotated[NotNegative, Field(le=1)] = 0.0
    beside: SerializeAsAny[WorkloadSettings] | None = None

    @field_validator("beside", mode="before")
    @classmethod
    def _open_loop(cls, given: Any) -> WorkloadSettings:
        kinds: dict[str, type[WorkloadSettings]] = {"kv-burst": KvBurst, "flows": Flows}
        return validate_typed(kinds, given)

    def _cases(self, cluster: Cluster, seed: int, writers: Mapping[str, Writer], *notes: str) -> dict[str, Case]:
        with located("beside"):
            others = self.beside.cases(cluster, seed) if self.beside else {}
        if self.hop_latency_s:
            notes += (f"Each cable adds {self.hop_latency_s * 1e6:g} µs, as a wait after a transfer's last byte.",)
        cases: dict[str, Case] = {}
        for name, (subject, write) in writers.items():
            for other_name, other in others.items() or [(ONLY_CASE, None)]:
                first_id = (1 + len(cases)) * _IDS_PER_CASE
                checked = partial(_on_whole_servers, write)
                steps = Steps(
                    subject, checked, self.hop_latency_s, self.queue_pairs, self.streams(cluster, seed), first_id, notes
                )
                cases[f"{name} beside {other_name}" if len(others) > 1 else name] = (
                    Beside(steps, other) if other else steps
                )
        return cases


class Collective(StepSettings):
    operation: Annotated[tuple[Operation, ...], Field(min_length=1)] = ("all-reduce",)
    size: Size = 64_000_000  # as nccl-tests counts it: a rank's whole buffer
    iterations: Annotated[Count, Field(le=10_000)] = 1
    pxn: bool = False
    servers_at_once: Count | None = None  # that a GPU sends to, in an all-to-all

    @field_validator("operation", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> list[str]:
        names = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all")
        known = {name.replace("-", ""): name for name in names}
        listed = given if isinstance(given, list | tuple) else str(given).split(",")
        return [known.get("".join(filter(str.isalpha, str(name).lower())), name) for name in listed]

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        each = [self.model_copy(update={"operation": (operation,)}) for operation in self.operation]
        return self._cases(cluster, seed, {own.operation[0]: (own, own._write) for own in each})

    def bus_factor(self, ranks: int) -> float:
        """From nccl-tests' algorithm bandwidth to its bus bandwidth."""
        return (2 if self.operation[0] == "all-reduce" else 1) * (ranks - 1) / ranks

    def _write(self, program: Program) -> None:
        gpus, ready = program.fabric.gpus, program.start()
        for _ in range(self.iterations):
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
                    program, ready, self.size, self.operation[0] != "all-gather", self.operation[0] != "reduce-scatter"
                )
            ready = [program.time("iteration", ready, done)] * gpus


def _on_whole_servers(write: Callable[[Program], None], program: Program) -> None:
    gpus, size = program.fabric.gpus, program.fabric.gpus_per_server
    if gpus % size or gpus == size:
        raise InputError(
            f"this workload needs two or more whole servers, and {gpus} GPUs are not that at {size} a server"
        )
    write(program)

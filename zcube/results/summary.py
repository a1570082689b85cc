"""summary.json, as types. docs/results.md describes each key.

The format's number goes up only if a key is removed or changes its meaning. `upgrade` fills in keys that were added.
"""

import math
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import model_validator

from zcube.results.contents import StoredInput, StoredPlugin
from zcube.results.incidents import BufferCycle, CablingCheck, EventResult, HotLink, PfcResult
from zcube.results.roce import RoceProfile, RoceResult
from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.measurements import Evidence
from zcube.testbed.model.scale import Scale
from zcube.testbed.statistics.ranking import Ranking
from zcube.testbed.statistics.transfers import TransferStatistics
from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.registry import workload_type
from zcube.traffic.workloads.scripted import SCRIPTED

FORMAT = 1

Status = Literal["running", "complete", "interrupted", "failed"]


class Abilities(ResultModel):
    """What an engine can do. Other code asks these, and never looks at an engine's name."""

    real_packets: bool = False  # it measures the network, so its runs get a verdict and need the machine to themselves
    queues: bool = False
    pfc: bool = False
    congestion_control: bool = False
    latency: bool = False  # whether links and switches delay frames
    roce: bool = False  # whether it models RoCE NICs and switches, whatever the congestion control
    bulk_traffic: bool = False  # whether its carrier is a BulkCarrier too
    controller: bool = False  # whether an OpenFlow controller programs its switches
    needs_root: bool = False  # or, in its place, user namespaces
    max_gpus: int | None = None

    def fits(self, gpus: int) -> bool:
        return self.max_gpus is None or gpus <= self.max_gpus


class EngineInfo(ResultModel):
    description: str
    method: str
    abilities: Abilities


class Machine(ResultModel):
    system: str
    kernel: str
    architecture: str
    cpu: str
    cores: int | None


class Fidelity(ResultModel):
    verdict: Literal["faithful", "degraded"] | None  # None if it was not checked
    reasons: list[str]
    remedies: list[str]
    error_bound: float | None  # of the mean transfer time, as a share of it; over several cases, the largest
    evidence: Evidence | None = None  # only for a single case

    @property
    def text(self) -> str:
        """The verdict with its bound, which is rounded up: `faithful ±2%`."""
        bound = f" ±{math.ceil(100 * self.error_bound):,}%" if self.error_bound else ""
        return f"{self.verdict}{bound}" if self.verdict else "unchecked"


class WorkloadResult(TransferStatistics):
    """One workload on one fabric. The keys that are not declared here are the workload's own metrics."""

    type: str
    queue_pairs: int

    @property
    def kind(self) -> WorkloadType:
        """Results never depend on a plug-in: what its workload has recorded is plain data."""
        return SCRIPTED if "recorded" in (self.model_extra or ()) else workload_type(self.type)

    @cached_property
    def metrics(self) -> ResultModel | None:
        """None if its type has no analysis, or if the run was cut short before the workload had a record."""
        analysis = self.kind.analysis
        return analysis.metrics_type.model_validate(self.model_extra) if analysis and self.model_extra else None

    @model_validator(mode="after")
    def _check_metrics(self) -> Self:
        _ = self.metrics
        return self


class Totals(TransferStatistics):
    """All workloads together. Their own metrics are repeated here as undeclared keys, for scripts to read."""

    drops: int | None
    retransmissions: int | None
    ecn_marks: int | None
    cnps: int | None
    peak_queue_bytes: int | None  # of any switch port
    real_queue_depths: bool
    pause_frames: int | None
    fidelity: Fidelity
    workloads: dict[str, WorkloadResult]


class Imbalance(ResultModel):
    """The bytes of the busiest over those of the mean."""

    sending_nics: float | None
    receiving_nics: float | None
    leaves: float | None


class RunResult(Totals):
    """One case on one fabric."""

    failure: str | None
    scale: Scale | None
    mtu: int | None
    window_bytes: int | None
    verified_bytes: int | None  # as emulated
    wall_s: float | None
    span_s: float
    relayed: int
    imbalance: Imbalance
    single_port_share: float | None
    queue_share: dict[str, float] | None
    hot_links: list[HotLink]
    events: list[EventResult]
    pfc: PfcResult | None
    roce: RoceResult | None
    explanation: str

    @property
    def deadlocked(self) -> bool:
        return bool(self.pfc and self.pfc.deadlock)

    @property
    def verdict_text(self) -> str:
        if self.failure:
            return "deadlock" if self.deadlocked else "cut short"
        return self.fidelity.text


class FabricResult(Totals):
    """How one fabric was run, and its totals over all cases."""

    type: str
    policy: str
    scheduler: str
    sender: str | None  # of real packets: builtin, mooncake or program
    queue_pairs: int  # of the first workload
    lossless: bool
    congestion_control: str
    roce: RoceProfile | None
    buffer_cycles: list[BufferCycle] | None
    cabling: CablingCheck | None
    gpus: int
    nic_bps: float
    switches: int
    links: int
    cases: dict[str, RunResult]


class FabricComparison(Ranking):
    finding: str
    p99_caveat: str | None
    notes: list[str]


class WorkloadComparison(FabricComparison):
    case: str  # which of the workload's own cases ran


class Retry(ResultModel):
    """Why a fabric was run a second time."""

    fabric: str
    scale: Scale | None  # of the first attempt
    reasons: list[str]


class CaseResult(FabricComparison):
    """How the fabrics compare in one case. The ranking is that of the first workload."""

    retry: Retry | None  # the first of `retries`
    retries: list[Retry]
    workloads: dict[str, WorkloadComparison]


class Summary(ResultModel):
    format: int
    scenario: str
    description: str
    engine: str
    engine_info: EngineInfo
    datapath: str | None
    seed: int
    status: Status
    started: str
    machine: Machine
    versions: dict[str, str]
    nvlink_bps: float
    cases: dict[str, CaseResult]
    fabrics: dict[str, FabricResult]
    study: dict[str, Any] | None  # typed by the first workload: see `typed_study`
    remarks: list[str]  # what was ignored or assumed in the user's files
    inputs: list[StoredInput]
    plugins: list[StoredPlugin]
    rows: dict[str, int]  # how many each table has, by its path in the folder, so that a cut one is noticed

    def runs(self, case: str) -> dict[str, RunResult]:
        """By label, for the fabrics that ran the case."""
        return {label: fabric.cases[case] for label, fabric in self.fabrics.items() if case in fabric.cases}

    @property
    def first_workload(self) -> WorkloadType:
        return next(iter(next(iter(self.fabrics.values())).workloads.values())).kind

    @cached_property
    def typed_study(self) -> ResultModel | None:
        analysis = self.first_workload.analysis
        if self.study and analysis and analysis.study_type:
            return analysis.study_type.model_validate(self.study)
        return None

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        if not self.cases or set(self.cases) != {case for fabric in self.fabrics.values() for case in fabric.cases}:
            raise ValueError("`cases` does not list the cases that the fabrics ran")
        if any("\0" in label or "/" in label for label in self.fabrics):
            raise ValueError("a fabric's label cannot name a folder")
        names = next(iter(self.cases.values())).workloads.keys()
        runs = [run for fabric in self.fabrics.values() for run in fabric.cases.values()]
        blocks: list[CaseResult | Totals] = [*self.cases.values(), *self.fabrics.values(), *runs]
        if not names or any(block.workloads.keys() != names for block in blocks):
            raise ValueError("its parts do not list the same workloads")
        _ = self.typed_study
        return self

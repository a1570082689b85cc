"""Analyses each run as it ends, and brings the results folder up to date. Whatever happens next, that run is kept."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from zcube.analysis.csv_rows import run_rows
from zcube.analysis.fabric_results import fabric_result, run_result
from zcube.analysis.findings import case_result
from zcube.analysis.measurement import Measurement
from zcube.engines.engine import Engine
from zcube.results import provenance
from zcube.results.folder import ResultsFolder
from zcube.results.incidents import BufferCycle, CablingCheck
from zcube.results.run import Run
from zcube.results.summary import FORMAT, CaseResult, FabricResult, Machine, Retry, RunResult, Status, Summary
from zcube.scenarios.schema import Scenario
from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.job import Job
from zcube.traffic.workloads.registry import workload_type


@dataclass(frozen=True)
class Preflight:
    """What is known of each fabric before it runs, by label."""

    buffer_cycles: Mapping[str, list[BufferCycle] | None]
    cabling: Mapping[str, CablingCheck]
    policy_functions: Mapping[str, str]  # the names of users' own policies


class Collector:
    def __init__(self, scenario: Scenario, engine: Engine, out: Path | None, preflight: Preflight) -> None:
        self._scenario, self._engine, self._preflight = scenario, engine, preflight
        self._started = datetime.now().astimezone()
        self._versions = provenance.versions() | engine.versions()
        self._measurements: dict[str, dict[str, Measurement]] = defaultdict(dict)  # by label, then by case
        self._runs: dict[str, dict[str, RunResult]] = defaultdict(dict)
        self._fabrics: dict[str, FabricResult] = {}
        self._cases: dict[str, CaseResult] = {}
        self._retries: dict[str, Retry] = {}  # by case
        named = bool(scenario.workloads) or len(scenario.named_workloads()) > 1
        self.folder = ResultsFolder(out, scenario.name, self._started, workload_column=named)

    @property
    def empty(self) -> bool:
        return not self._cases

    def has(self, job: Job) -> bool:
        return job.case in self._runs.get(job.label, ())

    def add(self, run: Run) -> None:
        """A second run of the same job replaces the first."""
        label, case, measurement = run.job.label, run.job.case, Measurement(run)
        result = run_result(measurement)
        if self.empty:
            self.folder.begin(self._scenario_yaml())
        measurements, runs = self._measurements[label], self._runs[label]
        measurements[case], runs[case] = measurement, result
        cycles, cabling = self._preflight.buffer_cycles[label], self._preflight.cabling.get(label)
        fabric = fabric_result(measurements, runs, cycles, cabling)
        rows = {name: run_rows(measured) for name, measured in measurements.items()}
        frames = [frame for measured in measurements.values() if measured.run.pfc for frame in measured.run.pfc.frames]
        self.folder.write_fabric(label, fabric, rows, frames)
        self._fabrics[label], self._cases[case] = fabric, self._compare(case)
        self.write_summary("running")

    def note_retry(self, run: Run) -> Retry:
        """Record that this run's case is to be run again because of it."""
        reasons = [fault.reason for fault in run.faults or ()]
        retry = Retry(fabric=run.job.label, scale=run.emulation.scale if run.emulation else None, reasons=reasons)
        self._retries[run.job.case] = retry
        self._cases[run.job.case] = self._compare(run.job.case)
        return retry

    def write_summary(self, status: Status) -> Summary:
        scenario = self._scenario
        runs = (measured.run for by_case in self._measurements.values() for measured in by_case.values())
        study = self._study() if status == "complete" else None
        summary = Summary(
            format=FORMAT,
            scenario=scenario.name,
            description=scenario.description,
            engine=self._engine.name,
            engine_info=self._engine.info,
            datapath=next((run.emulation.datapath for run in runs if run.emulation), None),
            seed=scenario.seed,
            status=status,
            started=self._started.isoformat(timespec="seconds"),
            machine=Machine.model_validate(provenance.machine()),
            versions=self._versions,
            nvlink_bps=scenario.cluster.nvlink,
            cases=self._cases,
            fabrics=self._fabrics,
            study=study.as_dict() if study else None,
        )
        self.folder.write_summary(summary)
        return summary

    def _compare(self, case: str) -> CaseResult:
        labels = [label for label, runs in self._runs.items() if case in runs]
        return case_result(
            {label: self._measurements[label][case] for label in labels},
            {label: self._runs[label][case] for label in labels},
            self._retries.get(case),
        )

    def _study(self) -> ResultModel | None:
        jobs = {label: next(iter(by_case.values())).job for label, by_case in self._measurements.items()}
        analysis = workload_type(next(iter(jobs.values())).workloads[0].type).analysis
        return analysis.study(jobs) if analysis else None

    def _scenario_yaml(self) -> str:
        remarks = "".join(
            f"# {label!a} was routed by the function {name!a}. To repeat that, give --policy again.\n"
            for label, name in self._preflight.policy_functions.items()
        )
        return remarks + self._scenario.as_yaml()

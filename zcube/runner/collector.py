"""Analyses each run as it ends, and writes the results so far."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from zcube.analysis.csv_rows import node_rows, run_rows
from zcube.analysis.fabric_results import fabric_result, run_result
from zcube.analysis.findings import case_result
from zcube.analysis.measurement import Measurement
from zcube.engines.engine import Engine
from zcube.results import provenance
from zcube.results.folder import ResultsWriter
from zcube.results.incidents import BufferCycle, CablingCheck
from zcube.results.run import Run
from zcube.results.summary import FORMAT, CaseResult, FabricResult, Machine, Retry, RunResult, Status, Summary
from zcube.runner.archive import Archive
from zcube.scenarios.schema import Scenario
from zcube.testbed.io.remarks import remarks_so_far
from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.job import Job
from zcube.traffic.workloads.registry import workload_type


@dataclass(frozen=True)
class Preflight:
    """What is known of each fabric before it runs, by label."""

    buffer_cycles: Mapping[str, list[BufferCycle] | None]
    cabling: Mapping[str, CablingCheck]


class Destination(NamedTuple):
    """Where results go."""

    folder: Path
    archive: Archive
    with_tables: bool = True  # or else only the summary and nodes.csv are written
    on_run: Callable[[], None] = lambda: None  # called whenever the folder has been brought up to date with a run


class _Collected(NamedTuple):
    """It is replaced in one assignment, so an interruption never finds a run half added."""

    measurements: dict[str, dict[str, Measurement]]  # by label, then by case
    fabrics: dict[str, FabricResult]
    cases: dict[str, CaseResult]


class Collector:
    def __init__(self, scenario: Scenario, engine: Engine, preflight: Preflight, destination: Destination) -> None:
        self._scenario, self._engine, self._preflight, self._destination = scenario, engine, preflight, destination
        self._started = datetime.now().astimezone()
        self._versions = provenance.versions() | engine.versions()
        self._collected = _Collected({}, {}, {})
        self._written: dict[str, FabricResult] = {}  # by label: the result whose tables are in the folder
        self._retries: dict[str, list[Retry]] = {}  # by case
        named = bool(scenario.workloads) or len(scenario.named_workloads()) > 1
        self._writer = ResultsWriter(destination.folder, named)

    @property
    def empty(self) -> bool:
        return not self._collected.cases

    def has(self, job: Job) -> bool:
        return job.case in self._collected.measurements.get(job.label, ())

    def result_of(self, job: Job) -> RunResult:
        return self._collected.fabrics[job.label].cases[job.case]

    def add(self, run: Run) -> None:
        """A second run of the same job replaces the first."""
        label, case, measurement = run.job.label, run.job.case, Measurement(run)
        measurements, fabrics, cases = self._collected
        measurements = measurements | {label: measurements.get(label, {}) | {case: measurement}}
        runs = (fabrics[label].cases if label in fabrics else {}) | {case: run_result(measurement)}
        cycles, cabling = self._preflight.buffer_cycles[label], self._preflight.cabling.get(label)
        fabrics = fabrics | {label: fabric_result(measurements[label], runs, cycles, cabling)}
        self._collected = self._with_comparison(_Collected(measurements, fabrics, cases), case)
        self.write("running")
        self._destination.on_run()

    def note_retry(self, run: Run) -> Retry:
        """Record that this run's job is to be run again because of it."""
        reasons = [fault.reason for fault in run.faults or ()]
        retry = Retry(fabric=run.job.label, scale=run.emulation.scale if run.emulation else None, reasons=reasons)
        self._retries.setdefault(run.job.case, []).append(retry)
        self._collected = self._with_comparison(self._collected, run.job.case)
        return retry

    def write(self, status: Status) -> Summary:
        """Bring the folder's tables and summary up to date."""
        scenario, (measurements, fabrics, cases) = self._scenario, self._collected
        for label, fabric in fabrics.items():
            if self._written.get(label) is not fabric:
                self._write_tables(label, fabric, measurements[label])
        runs = (measured.run for by_case in measurements.values() for measured in by_case.values())
        study = self._study() if status == "complete" else None
        archive = self._destination.archive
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
            cases=cases,
            fabrics=fabrics,
            study=study.as_dict() if study else None,
            remarks=remarks_so_far(),
            inputs=archive.inputs,
            plugins=archive.plugins,
            rows=self._writer.row_counts,
        )
        if archive.origins:
            summary = Summary.model_validate(archive.without_paths(summary.as_dict()))
        self._writer.write_summary(summary)
        return summary

    def _write_tables(self, label: str, fabric: FabricResult, measurements: Mapping[str, Measurement]) -> None:
        if not self._destination.with_tables:
            self._writer.write_nodes(label, (row for measured in measurements.values() for row in node_rows(measured)))
            return
        rows = {case: run_rows(measured) for case, measured in measurements.items()}
        frames = [frame for measured in measurements.values() if measured.run.pfc for frame in measured.run.pfc.frames]
        self._writer.write_fabric(label, fabric, rows, frames)
        self._written[label] = fabric

    def _with_comparison(self, collected: _Collected, case: str) -> _Collected:
        runs = {label: fabric.cases[case] for label, fabric in collected.fabrics.items() if case in fabric.cases}
        measurements = {label: collected.measurements[label][case] for label in runs}
        compared = case_result(measurements, runs, self._retries.get(case, []))
        return collected._replace(cases=collected.cases | {case: compared})

    def _study(self) -> ResultModel | None:
        jobs = {label: next(iter(by_case.values())).job for label, by_case in self._collected.measurements.items()}
        analysis = workload_type(next(iter(jobs.values())).workloads[0].type).analysis
        return analysis.study(jobs) if analysis else None

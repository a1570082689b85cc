"""Takes a scenario from its settings to a results folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from zcube.analysis.deadlocks import buffer_cycles
from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.choices.user import UserChoice
from zcube.planning.cabling.check import check_live
from zcube.progress import Progress
from zcube.reports.comparison import cycle_warning
from zcube.results.run import Run
from zcube.runner.folder import ResultsFolder, check_results_destination
from zcube.scenarios.jobs import Jobs, by_label, make_jobs
from zcube.scenarios.schema import Scenario
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.features import check_transport
from zcube.testbed.errors import MachineError, located
from zcube.testbed.fluid.simulation import simulate


@dataclass(frozen=True)
class Results:
    """A results folder, and what its summary.json holds."""

    folder: Path
    summary: dict[str, Any]


def run_scenario(
    scenario: Scenario, out: Path | None, overwrite: bool, progress: Progress, functions: Mapping[str, UserChoice]
) -> Results:
    jobs = make_jobs(scenario, functions)
    if out:
        check_results_destination(out, overwrite)
    return measure(scenario, jobs, out, progress, {label: choice.name for label, choice in functions.items()}, _report)


def measure(
    scenario: Scenario,
    jobs: Jobs,
    out: Path | None,
    progress: Progress,
    functions: Mapping[str, str] | None = None,
    finish: Callable[[Path], None] = lambda folder: None,
) -> Results:
    """If the run fails or is interrupted, the folder keeps what had finished and the exception is passed on."""
    cycles = {label: buffer_cycles(job) for label, job in by_label(jobs).items()}
    for label, found in cycles.items():
        if found:
            progress.note(cycle_warning(label, found[0]))
    run = _prepare(scenario, jobs, progress)
    cabling = _check_cabling(scenario, jobs)
    results = ResultsFolder(scenario, out, cycles, dict(functions or {}), cabling)
    try:
        try:
            run(results)
        except BaseException as error:
            if results.empty:
                results.abandon()
            else:
                results.write_summary("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                progress.note(f"What was measured so far is in {results.path}.")
                finish(results.path)
            raise
        summary = results.write_summary("complete")
        finish(results.path)
    except OSError as error:
        raise MachineError(f"{error.filename or results.path}: {error.strerror}") from error
    return Results(results.path, summary)


def check_machine(engine: str, jobs: Jobs) -> None:
    if engine != "fluid":
        for job in by_label(jobs).values():
            machine.check_engine(engine, job.router)
        for transport in {job.transport for job in by_label(jobs).values()}:
            check_transport(transport)


def _check_cabling(scenario: Scenario, jobs: Jobs) -> dict[str, dict[str, Any]]:
    """Of the fabrics that are miswired on purpose. Their traffic runs as if the fixes had been carried out."""
    found = {}
    for label, job in by_label(jobs).items():
        if mistakes := scenario.fabrics[label].over(scenario).miswire:
            with located(f"fabrics.{label}"):
                found[label] = check_live(job.router.fabric, mistakes, scenario.seed, scenario.engine)
    return found


def _report(folder: Path) -> None:
    from zcube.reports.page import write_report  # matplotlib is slow to load, so the checks come first

    write_report(folder)


def _prepare(scenario: Scenario, jobs: Jobs, progress: Progress) -> Callable[[ResultsFolder], None]:
    if scenario.engine == "fluid":
        return partial(_run_fluid, jobs, progress)
    check_machine(scenario.engine, jobs)
    from zcube.engines.emulated.engine import Emulator  # it loads Mininet, which only Linux can

    return Emulator(scenario, jobs, progress).run


def _run_fluid(jobs: Jobs, progress: Progress, results: ResultsFolder) -> None:
    for case, own in jobs.items():
        for label, job in own.items():
            prediction = simulate(job)
            outcomes = prediction.outcomes
            results.add(Measurement(label, case, job, Run(outcomes, hit=prediction.hit, log=prediction.log)))
            progress.note(f"{label}{f', case {case}' if len(jobs) > 1 else ''}: {len(outcomes):,} transfers modelled.")

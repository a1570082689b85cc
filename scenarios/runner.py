"""Takes a scenario from its settings to a results folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from controllers.choices.user import UserChoice
from scenarios.deadlocks import buffer_cycles
from scenarios.engines.fluid import simulate
from scenarios.engines.run import Run
from scenarios.jobs import Jobs, make_jobs
from scenarios.measurement import Measurement
from scenarios.progress import Progress
from scenarios.report.comparison import cycle_warning
from scenarios.results import ResultsFolder, check_destination
from scenarios.schema import Scenario
from testbed.emulation import machine
from testbed.emulation.features import check_transport
from testbed.errors import MachineError


@dataclass(frozen=True)
class Results:
    """A results folder, and what its summary.json holds."""

    folder: Path
    summary: dict[str, Any]


def run_scenario(
    scenario: Scenario, out: Path | None, overwrite: bool, progress: Progress, functions: Mapping[str, UserChoice]
) -> Results:
    """If the run fails or is interrupted, the folder keeps what had finished and the exception is passed on."""
    jobs = make_jobs(scenario, functions)
    if out:
        check_destination(out, overwrite)
    cycles = {label: buffer_cycles(job) for label, job in next(iter(jobs.values())).items()}
    for label, found in cycles.items():
        if found:
            progress.note(cycle_warning(label, found[0]))
    run = _prepare(scenario, jobs, progress)
    from scenarios.report.page import write_report  # matplotlib is slow to load, so the checks come first

    results = ResultsFolder(scenario, out, cycles, {label: choice.name for label, choice in functions.items()})
    try:
        try:
            run(results)
        except BaseException as error:
            if results.empty:
                results.abandon()
            else:
                results.write_summary("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                progress.note(f"What was measured so far is in {results.path}.")
                write_report(results.path)
            raise
        summary = results.write_summary("complete")
        write_report(results.path)
    except OSError as error:
        raise MachineError(f"{error.filename or results.path}: {error.strerror}") from error
    return Results(results.path, summary)


def _prepare(scenario: Scenario, jobs: Jobs, progress: Progress) -> Callable[[ResultsFolder], None]:
    if scenario.engine == "fluid":
        return partial(_run_fluid, jobs, progress)
    for job in next(iter(jobs.values())).values():
        machine.check_engine(scenario.engine, job.router.fabric)
    for transport in {job.transport for job in next(iter(jobs.values())).values()}:
        check_transport(transport)
    from scenarios.emulator import Emulator  # it loads Mininet, which only Linux can

    return Emulator(scenario, jobs, progress).run


def _run_fluid(jobs: Jobs, progress: Progress, results: ResultsFolder) -> None:
    for case, by_label in jobs.items():
        for label, job in by_label.items():
            prediction = simulate(job)
            outcomes = prediction.outcomes
            results.add(Measurement(label, case, job, Run(outcomes, hit=prediction.hit, log=prediction.log)))
            progress.note(f"{label}{f', case {case}' if len(jobs) > 1 else ''}: {len(outcomes):,} transfers modelled.")

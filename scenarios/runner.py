"""Takes a scenario from its settings to a results folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from controllers.policies import default_policy
from scenarios.engines.fluid import simulate
from scenarios.engines.run import Run
from scenarios.measurement import Measurement
from scenarios.progress import Progress
from scenarios.results import ResultsFolder, check_destination
from scenarios.schema import Scenario
from testbed.emulation import machine
from testbed.errors import MachineError, located
from testbed.playback import Job


@dataclass(frozen=True)
class Results:
    """A results folder, and what its summary.json holds."""

    folder: Path
    summary: dict[str, Any]


def make_jobs(scenario: Scenario) -> dict[str, dict[str, Job]]:
    """Every workload on every fabric, by case and then by label."""
    routers = {}
    for label, shape in scenario.fabrics.items():
        with located(f"fabrics.{label}"):
            routers[label] = default_policy(shape.build())
    with located("workload"):
        workloads = scenario.workload.cases(scenario.cluster, scenario.seed)
    return {
        case: {
            label: Job(router, workload, scenario.seed, scenario.cluster.nvlink) for label, router in routers.items()
        }
        for case, workload in workloads.items()
    }


def run_scenario(scenario: Scenario, out: Path | None, overwrite: bool, progress: Progress) -> Results:
    """If the run fails or is interrupted, the folder keeps what had finished and the exception is passed on."""
    jobs = make_jobs(scenario)
    if out:
        check_destination(out, overwrite)
    run = _prepare(scenario, jobs, progress)
    from scenarios.report.page import write_report  # matplotlib is slow to load, so the checks come first

    results = ResultsFolder(scenario, out)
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


def _prepare(
    scenario: Scenario, jobs: dict[str, dict[str, Job]], progress: Progress
) -> Callable[[ResultsFolder], None]:
    if scenario.engine == "fluid":
        return partial(_run_fluid, jobs, progress)
    for job in next(iter(jobs.values())).values():
        machine.check_engine(scenario.engine, job.router.fabric)
    from scenarios.emulator import Emulator  # it loads Mininet, which only Linux can

    return Emulator(scenario, jobs, progress).run


def _run_fluid(jobs: dict[str, dict[str, Job]], progress: Progress, results: ResultsFolder) -> None:
    for case, by_label in jobs.items():
        for label, job in by_label.items():
            outcomes = simulate(job).outcomes
            results.add(Measurement(label, case, job, Run(outcomes)))
            progress.note(f"{label}{f', case {case}' if len(jobs) > 1 else ''}: {len(outcomes):,} transfers modelled.")

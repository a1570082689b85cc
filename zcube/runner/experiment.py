"""Takes a scenario from its settings to a results folder and its report."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from zcube.analysis.deadlocks import buffer_cycles
from zcube.analysis.warnings import cycle_warning
from zcube.controllers.policies.choices.user import UserChoice
from zcube.engines.registry import check_jobs, find_engine
from zcube.planning.cabling.check import check_live
from zcube.progress import Progress
from zcube.results.folder import check_results_destination
from zcube.results.incidents import CablingCheck
from zcube.results.reader import read_results
from zcube.results.summary import Summary
from zcube.runner.cases import CaseRunner
from zcube.runner.collector import Collector, Preflight
from zcube.runner.job_progress import JobProgress
from zcube.scenarios.jobs import Jobs, by_label, make_jobs
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, MachineError, located


class Finished(NamedTuple):
    folder: Path
    summary: Summary


def run_scenario(
    scenario: Scenario, out: Path | None, overwrite: bool, progress: Progress, functions: Mapping[str, UserChoice]
) -> Finished:
    """`functions` are users' own policies, by label."""
    jobs = make_jobs(scenario, functions)
    if out:
        check_results_destination(out, overwrite)
    names = {label: choice.name for label, choice in functions.items()}
    return measure(scenario, jobs, out, progress, names, finish=_write_report)


def measure(
    scenario: Scenario,
    jobs: Jobs,
    out: Path | None,
    progress: Progress,
    policy_functions: Mapping[str, str] | None = None,
    finish: Callable[[Path], None] = lambda folder: None,
) -> Finished:
    """Run the jobs, write their results, and call `finish` with the folder.

    If a run fails or is interrupted, the folder keeps what had finished, and the exception is passed on.
    """
    engine, observer = find_engine(scenario.engine), JobProgress(progress)
    cycles = {label: buffer_cycles(job) for label, job in by_label(jobs).items()}
    for label, found in cycles.items():
        if found:
            progress.note(cycle_warning(label, found[0]))
    check_jobs(engine, by_label(jobs).values())
    prepared = {case: engine.prepare(list(compared.values()), observer) for case, compared in jobs.items()}
    preflight = Preflight(cycles, _check_cabling(scenario, jobs), policy_functions or {})
    collector = Collector(scenario, engine, out, preflight)
    folder = collector.folder.path
    try:
        try:
            CaseRunner(jobs, prepared, observer, collector).run()
        except BaseException as error:
            if collector.empty:
                collector.folder.abandon()
            else:
                collector.write_summary("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                progress.note(f"What was measured so far is in {folder}.")
                finish(folder)
            raise
        summary = collector.write_summary("complete")
        finish(folder)
    except OSError as error:
        raise MachineError(f"{error.filename or folder}: {error.strerror}") from error
    return Finished(folder, summary)


def _check_cabling(scenario: Scenario, jobs: Jobs) -> dict[str, CablingCheck]:
    """Check the fabrics that are miswired on purpose. Their traffic then runs as if the fixes had been made."""
    found = {}
    for label, job in by_label(jobs).items():
        if mistakes := scenario.fabrics[label].with_defaults_from(scenario).miswire:
            with located(f"fabrics.{label}"):
                checked = check_live(job.fabric, mistakes, scenario.seed, scenario.engine)
            found[label] = CablingCheck.model_validate(checked)
    return found


def _write_report(folder: Path) -> None:
    from zcube.reports.page import write_report  # matplotlib is slow to load, so the checks come first

    try:
        results = read_results(folder)
    except InputError as error:  # we have only just written these files, so this is not the user's bad input
        raise RuntimeError(f"the results that were just written cannot be read back: {error}") from error
    write_report(folder, results)

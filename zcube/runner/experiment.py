"""Takes a scenario from its settings to a results folder and its report."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from zcube.analysis.deadlocks import buffer_cycles
from zcube.analysis.warnings import cycle_warning
from zcube.controllers.policies.choices.user import UserChoice
from zcube.engines.registry import adapt_jobs, check_jobs, find_engine
from zcube.planning.cabling.check import check_live
from zcube.progress import Progress
from zcube.results.folder import stored_files
from zcube.results.incidents import CablingCheck
from zcube.results.reader import read_results, read_summary
from zcube.results.summary import Summary
from zcube.runner.archive import Archive, make_archive
from zcube.runner.cases import CaseRunner
from zcube.runner.collector import Collector, Destination, Preflight
from zcube.runner.job_progress import JobProgress
from zcube.scenarios.jobs import Jobs, by_label, make_jobs
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, ZCubeError, located
from zcube.testbed.io.output import folder_name
from zcube.testbed.io.output_folder import OutputFolder, is_disk_full, output_folder
from zcube.testbed.model.observer import Observer, ObserverGroup


class Finished(NamedTuple):
    folder: Path
    summary: Summary


def run_scenario(
    scenario: Scenario,
    source: Path | None,
    out: Path | None,
    overwrite: bool,
    progress: Progress,
    functions: Mapping[str, UserChoice],
    watcher: Observer | None = None,
) -> Finished:
    """`source` is the file that the scenario came from. `functions` are users' own policies, by label.

    A new folder is brought up to date after every job. Earlier results are replaced only by a run that gets to its end.
    """
    jobs = make_jobs(scenario, functions)
    if watcher:
        jobs = {case: {label: replace(job, watched=True) for label, job in jobs[case].items()} for case in jobs}
    path = out or Path("results", f"{folder_name(scenario.name)}-{datetime.now():%Y%m%d-%H%M%S}")
    archive = make_archive(scenario, functions, path, source)
    with output_folder(path, "summary.json", archive.files_to_protect(path), numbered=not out) as folder:
        replacing = folder.holds_earlier_output(overwrite or _is_unfinished_run(folder.path, archive))
        if replacing:
            folder.replaces([*stored_files(folder.path), *archive.earlier_copies])
        destination = Destination(folder.draft, archive, on_run=(lambda: None) if replacing else folder.publish)
        runner, collector = _prepare(scenario, jobs, destination, progress, watcher)
        archive.write(folder.draft)
        try:
            runner.run()
            progress.status(lambda: "Writing the summary and the report")
            summary = collector.write("complete")
            _write_report(folder.draft)
        except BaseException as error:
            if not collector.empty and not is_disk_full(error):
                _keep_unfinished(collector, folder, replacing, error, progress)
            raise
        folder.publish()
    return Finished(folder.path, summary)


def measure(
    scenario: Scenario,
    jobs: Jobs,
    scratch: Path,
    progress: Progress,
    archive: Archive | None = None,
    with_tables: bool = True,
) -> Summary:
    """Run the jobs, and write their results with no report into an empty folder that only the caller uses."""
    runner, collector = _prepare(scenario, jobs, Destination(scratch, archive or Archive(), with_tables), progress)
    runner.run()
    return collector.write("complete")


def _prepare(
    scenario: Scenario, jobs: Jobs, destination: Destination, progress: Progress, watcher: Observer | None = None
) -> tuple[CaseRunner, Collector]:
    """Check that the jobs can run. Returns what runs them, and what writes their results."""
    engine = find_engine(scenario.engine)
    observer = ObserverGroup(JobProgress(progress), watcher) if watcher else JobProgress(progress)
    jobs = adapt_jobs(engine, jobs)
    cycles = {label: buffer_cycles(job) for label, job in by_label(jobs).items()}
    for label, found in cycles.items():
        if found:
            progress.note(cycle_warning(label, found[0]))
    check_jobs(engine, by_label(jobs).values())
    prepared = {case: engine.prepare(list(compared.values()), observer) for case, compared in jobs.items()}
    preflight = Preflight(cycles, _check_cabling(scenario, jobs))
    collector = Collector(scenario, engine, preflight, destination)
    return CaseRunner(jobs, prepared, observer, collector), collector


def _keep_unfinished(
    collector: Collector, folder: OutputFolder, replacing: bool, error: BaseException, progress: Progress
) -> None:
    """Keep what a stopped run had measured: in its folder, or beside it if that holds earlier results."""
    collector.write("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
    with suppress(Exception):  # the report may be what failed, and `zcube report` can make it later
        _write_report(folder.draft)
    if not replacing:
        folder.publish()
        progress.note(f"What was measured so far is in {folder.path}.")
        return
    progress.note(f"The earlier results in {folder.path} are unchanged.")
    path = Path(f"{folder.path.resolve()}-unfinished")
    with suppress(ZCubeError), output_folder(path, "summary.json", numbered=True) as beside:
        for entry in list(folder.draft.iterdir()):
            shutil.move(entry, beside.draft)
        beside.publish()
        progress.note(f"What was measured so far is in {beside.path}.")


def _is_unfinished_run(folder: Path, archive: Archive) -> bool:
    """Whether the folder holds a run of the same scenario that was stopped, and so may simply be run again."""
    try:
        return archive.has_scenario(folder / "scenario.yaml") and read_summary(folder).status != "complete"
    except InputError:
        return False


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

"""Runs each case's jobs on an engine, and runs a job once more if the engine asks for that."""

from collections.abc import Iterable, Mapping

from zcube.engines.engine import Engine
from zcube.results.recorder import Recorder
from zcube.results.run import Run
from zcube.results.summary import RunResult
from zcube.runner.collector import Collector
from zcube.scenarios.jobs import Jobs
from zcube.testbed.errors import MachineError
from zcube.testbed.io.garbage import collector_paused
from zcube.testbed.io.units import format_duration, format_time
from zcube.testbed.model.job import ONLY_CASE, Job
from zcube.testbed.model.observer import JobEnded, JobStarted, Note, Observer, ObserverGroup


class CaseRunner:
    def __init__(self, jobs: Jobs, engines: Mapping[str, Engine], observer: Observer, collector: Collector) -> None:
        """`engines` holds the engine as it was prepared for each case."""
        self._jobs, self._engines, self._observer, self._collector = jobs, engines, observer, collector
        self._datapath = ""

    def run(self) -> None:
        if total_s := sum(_expected_s(self._engines[case], jobs.values()) for case, jobs in self._jobs.items()):
            self._note(f"This should take about {format_duration(total_s)}.")
        for case, engine in self._engines.items():
            self._run_case(case, engine)

    def _run_case(self, case: str, engine: Engine) -> None:
        if setup := engine.describe_setup():
            self._note(setup if case == ONLY_CASE else f"Case {case}: {setup}")
        for job in self._jobs[case].values():
            run = self._run_job(job, engine)
            if run.emulation and run.emulation.datapath != self._datapath:
                self._datapath = run.emulation.datapath
                self._note(f"Frames are forwarded by the {self._datapath} datapath.")
            if slower := engine.second_attempt(run):
                retry = self._collector.note_retry(run)
                self._note(
                    f"{job.label} was degraded: {'; '.join(retry.reasons)}. Retrying it once, "
                    f"more slowly (about {format_duration(_expected_s(slower, [job]))})."
                )
                run = self._run_job(job, slower)
            if run.emulation:
                self._note(f"  {job.label}: {_first_look(self._collector.result_of(job))}")

    @collector_paused()
    def _run_job(self, job: Job, engine: Engine) -> Run:
        forecast, recorder, collector = engine.forecast(job), Recorder(job), self._collector
        observer = ObserverGroup(recorder, self._observer)
        observer.observe(JobStarted(job, forecast.outcomes if forecast else None))
        try:
            engine.run(job, observer)
        except BaseException as error:
            observer.observe(JobEnded(job, stopped=True))
            if not isinstance(error, MachineError | KeyboardInterrupt):
                raise
            # Without a forecast, the transfers that never started could not be counted. A run that never began
            # is worth recording beside others, but no run that was cut short is worth replacing a result for.
            if forecast and (recorder.has_traffic or not collector.empty) and not collector.has(job):
                failure = str(error) if isinstance(error, MachineError) else "interrupted"
                collector.add(recorder.run(failure, forecast.outcomes))
            if isinstance(error, MachineError):
                raise MachineError(f"{job.label}: {error}") from error
            raise
        observer.observe(JobEnded(job, stopped=False))
        run = recorder.run(expected=forecast.outcomes if forecast else ())
        collector.add(run)
        return run

    def _note(self, text: str) -> None:
        self._observer.observe(Note(text))


def _first_look(result: RunResult) -> str:
    """What can be said of a run with real packets before the other fabrics have had their turn."""
    mean_s = result.completion_s.mean
    return (f"mean transfer {format_time(mean_s)}, " if mean_s else "") + result.verdict_text


def _expected_s(engine: Engine, jobs: Iterable[Job]) -> float:
    return sum(forecast.wall_s for job in jobs if (forecast := engine.forecast(job)))

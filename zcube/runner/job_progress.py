"""The observer that shows a run's progress."""

from zcube.progress import Progress
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import (
    JobEnded,
    JobStarted,
    Note,
    Observation,
    Observer,
    TransferEnded,
    TransferStarted,
)


class JobProgress(Observer):
    """A job whose transfers are known beforehand gets a bar. Any other gets a status, and a line when it ends."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._has_bar = False
        self._started = self._ended = 0

    def observe(self, observation: Observation) -> None:
        # There may be millions of these two, and `match` is slow.
        if type(observation) is TransferStarted:
            self._started += 1
        elif type(observation) is TransferEnded:
            self._ended += 1
            if self._has_bar:
                self._progress.advance(self._ended)
        elif isinstance(observation, Note):
            self._progress.note(observation.text)
        elif isinstance(observation, JobStarted):
            self._begin(observation)
        elif isinstance(observation, JobEnded):
            self._end(observation)

    def _begin(self, started: JobStarted) -> None:
        job, expected = started
        self._has_bar, self._started, self._ended = expected is not None and not job.program_gpus, 0, 0
        if job.program_gpus:
            self._progress.status(lambda: f"{job.title}: the program is running")
        elif expected is None:
            self._progress.status(lambda: f"{job.title}: {self._counts(job)}")
        else:
            self._progress.begin(job.label, len(expected))

    def _counts(self, job: Job) -> str:
        planned = f" of {job.planned_transfers:,}" if job.planned_transfers else ""
        return f"{self._started:,}{planned} transfers started, {self._ended:,} ended"

    def _end(self, ended: JobEnded) -> None:
        job = ended.job
        if self._has_bar:
            self._progress.end()
        elif not ended.stopped and not job.program_gpus:
            self._progress.note(f"{job.title}: {self._ended:,} transfers modelled.")
        self._progress.status(lambda: f"{job.title}: analysing the run, and writing its tables")

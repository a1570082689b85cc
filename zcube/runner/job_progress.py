"""The observer that shows a run's progress."""

from zcube.progress import Progress
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.model.observer import JobEnded, JobStarted, Note, Observation, Observer, TransferEnded


class JobProgress(Observer):
    """A job whose transfers are known beforehand gets a bar. Any other gets a line when it ends."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._has_bar = False
        self._ended = 0

    def observe(self, observation: Observation) -> None:
        match observation:
            case TransferEnded():
                self._ended += 1
                if self._has_bar:
                    self._progress.advance(self._ended)
            case Note(text):
                self._progress.note(text)
            case JobStarted(job, expected):
                self._has_bar, self._ended = expected is not None, 0
                if expected is not None:
                    self._progress.begin(job.label, len(expected))
            case JobEnded() if self._has_bar:
                self._progress.end()
            case JobEnded(job, stopped=False):
                case = "" if job.case == ONLY_CASE else f", case {job.case}"
                self._progress.note(f"{job.label}{case}: {self._ended:,} transfers modelled.")

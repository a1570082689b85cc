"""Shows a run as it happens, and its whole replay when it has ended."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zcube.live.view.feed import Feed
from zcube.live.view.live_track import SHORTEST_INTERVAL_S, LiveTrack
from zcube.reports.view import messages
from zcube.reports.view.replay import replay
from zcube.reports.view.scene import scene
from zcube.testbed.errors import ZCubeError
from zcube.testbed.model.observer import JobEnded, JobStarted, Observation, Observer


class RunView(Observer):
    def __init__(self, feed: Feed, title: str, engine: str) -> None:
        self._feed = feed
        self._track: LiveTrack | None = None
        self._publishing = threading.Lock()
        feed.publish(
            messages.run_message(title, f"engine {engine}"),
            messages.state_message("running", "Building the fabrics and the traffic"),
        )

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Run the scenario in the block. If that fails, the page is told why."""
        stopped = threading.Event()
        thread = threading.Thread(target=self._publish_until, args=(stopped,), daemon=True)
        thread.start()
        try:
            yield
        except BaseException as error:
            self._publish()
            self._feed.end("failed", _why_it_stopped(error))
            raise
        finally:
            stopped.set()
            thread.join()

    def finish(self, folder: Path) -> None:
        self._feed.end("ended", "The run has ended. This is its replay.", replay(folder))

    def observe(self, observation: Observation) -> None:
        if type(observation) is JobStarted:
            job = observation.job
            notes = ["Its verdict, its victims and its ideal times come when the whole run has ended."]
            self._feed.publish(
                messages.track_message(
                    job.label, job.case, scene(job.fabric), live=True, notes=notes, verdict="provisional"
                ),
                messages.state_message("running", f"Running {job.title}"),
            )
            self._track = LiveTrack(messages.track_id(job.label, job.case), job.fabric, self._feed)
        elif type(observation) is JobEnded:
            self._publish()
        elif self._track:
            self._track.observe(observation)

    def _publish_until(self, stopped: threading.Event) -> None:
        while not stopped.wait(self._track.interval_s if self._track else SHORTEST_INTERVAL_S):
            self._publish()

    def _publish(self) -> None:
        with self._publishing:
            if self._track:
                self._track.publish()


def _why_it_stopped(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    return f"The run failed: {error}." if isinstance(error, ZCubeError) else "The run failed; the terminal says why."

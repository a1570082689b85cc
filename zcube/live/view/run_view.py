"""Shows a run as it happens, and its whole replay when it has ended."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zcube.live.view.feed import Feed
from zcube.live.view.live_track import LiveTrack
from zcube.reports.view import messages
from zcube.reports.view.replay import replay
from zcube.reports.view.scene import scene
from zcube.testbed.errors import ZCubeError
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.model.observer import JobEnded, JobStarted, Observation, Observer

_SHORTEST_INTERVAL_S = 0.25
_PORTS_PER_S = 8000  # a larger fabric is shown less often, since drawing it takes the run's processors


class RunView(Observer):
    def __init__(self, feed: Feed, title: str, engine: str) -> None:
        self._feed = feed
        self._track: LiveTrack | None = None
        self._interval_s = _SHORTEST_INTERVAL_S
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
            reason = f"failed: {error}" if isinstance(error, ZCubeError) else "failed; the terminal says why"
            self._feed.end(
                "failed", f"The run {'was interrupted' if isinstance(error, KeyboardInterrupt) else reason}."
            )
            raise
        finally:
            stopped.set()
            thread.join()

    def finish(self, folder: Path) -> None:
        self._feed.end("ended", "The run has ended. This is its replay.", replay(folder))

    def observe(self, observation: Observation) -> None:
        if type(observation) is JobStarted:
            job = observation.job
            name = job.label if job.case == ONLY_CASE else f"{job.label}, case {job.case}"
            notes = ["Its verdict, its victims and its ideal times come when the whole run has ended."]
            self._feed.publish(
                messages.track_message(
                    job.label, job.case, scene(job.fabric), live=True, notes=notes, verdict="provisional"
                ),
                messages.state_message("running", f"Running {name}"),
            )
            self._interval_s = max(_SHORTEST_INTERVAL_S, len(job.fabric.ports) / _PORTS_PER_S)
            self._track = LiveTrack(messages.track_id(job.label, job.case), job.fabric, self._feed)
        elif type(observation) is JobEnded:
            self._publish()
        elif self._track:
            self._track.observe(observation)

    def _publish_until(self, stopped: threading.Event) -> None:
        while not stopped.wait(self._interval_s):
            self._publish()

    def _publish(self) -> None:
        with self._publishing:
            if self._track:
                self._track.publish()

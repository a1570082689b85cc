"""Shows a live fabric, and lets the page act on it. It runs inside the fabric's sandbox, beside the shell."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from zcube.live.live_fabric import LiveFabric, paired
from zcube.live.view.feed import Feed
from zcube.live.view.live_track import LiveTrack
from zcube.live.view.server import Action, Listener, serving
from zcube.reports.view import messages
from zcube.reports.view.scene import scene
from zcube.testbed.emulation.queues import QueueReader, payload_bytes
from zcube.testbed.errors import MachineError
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.model.observer import BytesSent, QueuesSampled


@contextmanager
def showing(live: LiveFabric, listener: Listener) -> Iterator[None]:
    setup, feed, stopped = live.setup, Feed(), threading.Event()
    rate_scale = setup.model.rate_scale
    about = f"a live fabric on the {setup.engine} engine; rates, sizes and times are as emulated"
    feed.publish(
        messages.run_message(setup.name, about, setup.warnings, controls=True),
        messages.track_message(live.fabric.kind, ONLY_CASE, scene(live.fabric, rate_scale), live=True),
        messages.state_message("running", "Live"),
    )
    track = LiveTrack(messages.track_id(live.fabric.kind, ONLY_CASE), live.fabric, feed, rate_scale, time.monotonic())
    live.bursts.observer = track
    sampler = threading.Thread(target=_sample, args=(live, track, feed, stopped), daemon=True)
    sampler.start()
    with serving(listener, feed, _actions(live)):
        try:
            yield
        except BaseException as error:
            feed.end("failed", f"The fabric has stopped: {error}.")
            raise
        else:
            feed.end("ended", "The shell has been closed, and the fabric is gone.")
        finally:
            stopped.set()
            sampler.join()


def _sample(live: LiveFabric, track: LiveTrack, feed: Feed, stopped: threading.Event) -> None:
    reader = QueueReader(live.emulator)
    try:
        while not stopped.wait(track.interval_s):
            counters, now_s = reader.read(), time.monotonic()
            track.observe(BytesSent(now_s, payload_bytes(counters)))
            track.observe(QueuesSampled(now_s, counters["queued_bytes"]))
            for update in live.pfc_agent.take_updates() if live.pfc_agent else ():
                track.observe(update)
            track.publish()
            live.check_switches()
    except MachineError as error:
        feed.end("failed", f"The fabric can no longer be shown: {error}.")
        while live.pfc_agent and not stopped.wait(track.interval_s):
            live.pfc_agent.take_updates()  # or else its loop would block


def _actions(live: LiveFabric) -> dict[str, Action]:
    """All that the page can do. Each field is only looked up among the fabric's names, or read as a size."""

    def burst(fields: Mapping[str, str]) -> None:
        live.start_burst(paired(fields["from"], fields["to"]), fields["size"])

    return {
        "burst": burst,
        "trace": lambda fields: live.trace(fields["from"].strip(), fields["to"].strip(), timeout_s=1.0),
        "fail": lambda fields: live.set_failed(fields["part"], True),
        "repair": lambda fields: live.set_failed(fields["part"], False),
        "rules": lambda fields: live.rules(fields["switch"]),
    }

"""`zcube run --live`: serves the view while a scenario runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from zcube.commands.terminal import ending_with_ctrl_c
from zcube.live.view.feed import Feed
from zcube.live.view.run_view import RunView
from zcube.live.view.server import listen, serving
from zcube.progress import Progress
from zcube.scenarios.schema import Scenario


@contextmanager
def watching(scenario: Scenario, port: int | None, progress: Progress) -> Iterator[RunView]:
    """On a terminal it then serves until Enter is pressed, since a short run ends before its page is open."""
    feed, listener = Feed(), listen(port)
    view = RunView(feed, scenario.name, scenario.engine)
    with serving(listener, feed):
        progress.note(f"Live view: {listener.address}")
        with view.showing():
            yield view
        if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            progress.note(f"The replay is at {listener.address}; press Enter to end.")
            with ending_with_ctrl_c(), suppress(OSError):
                sys.stdin.readline()

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import JsonOption
from zcube.commands.terminal import TerminalProgress, ending_with_ctrl_c, print_json


def view(
    folder: Annotated[Path, typer.Argument(help="A folder that `zcube run` wrote.")],
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write one file that works offline, and serve nothing.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file that --save names.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="On 127.0.0.1; 8765, or any free one, if not given.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Replay a run in a browser: links' loads, queues, pauses and failures, on two fabrics side by side. Needs no root.

    Example: zcube view results/my-run
    """
    from zcube.reports.view.page import save_page
    from zcube.reports.view.replay import replay

    progress = TerminalProgress()
    if save:
        with progress.showing_status(f"Reading {folder}"):
            save_page(folder, save, overwrite)
        if as_json:
            print_json({"file": str(save), "remarks": []})
        else:
            print(f"Saved the replay as {save}.")
        return

    from zcube.live.view.feed import Feed
    from zcube.live.view.server import listen, serving

    feed = Feed()
    with progress.showing_status(f"Reading {folder}"):
        feed.end("replay", "Replay", replay(folder))
    listener = listen(port)
    with serving(listener, feed), ending_with_ctrl_c():
        if as_json:
            print_json({"address": listener.address, "remarks": []})
        else:
            print(listener.address)
        sys.stdout.flush()
        progress.note("Open that address in a browser. Ctrl-C ends the server.")
        while True:
            time.sleep(3600)

import logging
from bdb import BdbQuit
from typing import Annotated

import typer

from zcube.commands.terminal import ending_with_ctrl_c
from zcube.controllers.openflow.choice import OPENFLOW_PORT, REST_PORT, find_app
from zcube.testbed.errors import InputError, ZCubeError


def controller(
    apps: Annotated[list[str], typer.Argument(help="Files of Ryu or os-ken apps, or ryu.app.simple_switch_13.")],
    port: Annotated[
        int,
        typer.Option("--port", "--ofp-tcp-listen-port", min=1, max=65535, help="Where switches connect, on 127.0.0.1."),
    ] = OPENFLOW_PORT,
    wsapi_port: Annotated[
        int, typer.Option(min=1, max=65535, help="Where an app serves REST, on 127.0.0.1.")
    ] = REST_PORT,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show debugging messages, and every event.")] = False,
    observe_links: Annotated[bool, typer.Option("--observe-links", hidden=True)] = True,  # ryu-manager's; always on
) -> None:
    """Run Ryu or os-ken apps, as ryu-manager did, for `zcube shell --controller remote`. Needs no root.

    Example: zcube controller my_app.py
    """
    found = list(map(find_app, apps))

    from zcube.controllers.openflow.ryu import greenlets

    greenlets.install()
    from zcube.controllers.openflow.ryu import manager

    logging.basicConfig(level=logging.DEBUG if verbose else logging.INFO, format="%(message)s")

    def end_on_debuggers_quit(record: logging.LogRecord) -> bool:
        """os-ken logs whatever a handler raises, and goes on."""
        if has_quit := bool(record.exc_info and isinstance(record.exc_info[1], BdbQuit)):
            greenlets.interrupt_main()
        return not has_quit

    logging.getLogger().handlers[0].addFilter(end_on_debuggers_quit)
    try:
        with ending_with_ctrl_c():
            manager.run(manager.load(found), port, wsapi_port)
    except BdbQuit:
        return
    except ZCubeError:
        raise
    except Exception as error:
        raise InputError(manager.blame(error, found)) from error

import logging
from typing import Annotated

import typer

from zcube.commands.terminal import ending_with_ctrl_c
from zcube.controllers.openflow.choice import OPENFLOW_PORT, REST_PORT, find_app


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
    from zcube.testbed.plugins.users_code import users_code

    logging.basicConfig(level=logging.DEBUG if verbose else logging.INFO, format="%(message)s")
    with users_code("the app"):
        modules = manager.load(found)
    with ending_with_ctrl_c():
        manager.run(modules, port, wsapi_port, starting=lambda: users_code("the app"))

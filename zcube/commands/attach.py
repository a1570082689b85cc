import signal
from typing import Annotated

import typer


def attach(
    node: Annotated[str, typer.Argument(help="A GPU or a switch, or c0 for the controller's place.")],
    command: Annotated[list[str] | None, typer.Argument(help="A program and its arguments; bash if not given.")] = None,
    shell: Annotated[
        int | None, typer.Option(metavar="PID", help="The process id of the shell, if you have several.")
    ] = None,
) -> None:
    """Open a terminal on a node of the fabric that `zcube shell` is running, or run one program there.

    Example: zcube attach g0 tcpdump -n -i g0-eth0
    """
    from zcube.live import terminals

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program
    words = command[1:] if command and command[0] == "--" else command or []
    raise typer.Exit(terminals.attach(node, words, shell))

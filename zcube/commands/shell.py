import signal
import socket
from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import LiveOption, LivePortOption, PluginOption, PolicyOption
from zcube.commands.terminal import TerminalProgress
from zcube.live.network import DEFAULT_RATE_SCALE
from zcube.testbed.errors import InputError

_MININETS_NAMES_FOR_OPEN_VSWITCH = ("default", "ovs", "ovsk")


def shell(
    spec: Annotated[
        str | None, typer.Argument(help="A fabric, such as zcube,gpus=32,per_switch=8. Leave it out with --topo.")
    ] = None,
    engine: Annotated[str, typer.Option(help="ovs or linux.")] = "ovs",
    rate_scale: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Links run at 1/N of their real rate.", metavar="N")
    ] = DEFAULT_RATE_SCALE,
    policy: PolicyOption = None,
    pfc: Annotated[bool, typer.Option("--pfc", help="Make the fabric lossless, with the default thresholds.")] = False,
    controller: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py|remote[,port=N]",
            help="Your own os-ken or Ryu app, in place of ours; it runs with your rights. "
            "`remote` is a controller that you run in another terminal.",
        ),
    ] = None,
    app: Annotated[
        list[str] | None, typer.Option(metavar="FILE.py", help="Another app, to run beside that one. Repeatable.")
    ] = None,
    real_arp: Annotated[bool, typer.Option("--real-arp", help="Hosts find each other by ARP.")] = False,
    addresses: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --controller, a CSV of each NIC port's address: gpu,port,address."),
    ] = None,
    topo: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Mininet topology, such as tree,depth=2, or one of --custom.")
    ] = None,
    custom: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this Python file, which names Mininet Topos in `topos`.")
    ] = None,
    xterms: Annotated[bool, typer.Option("--xterms", "-x", help="Open an xterm on every node.")] = False,
    mac: Annotated[bool, typer.Option("--mac", hidden=True)] = False,  # mn's; a user's controller always has such MACs
    switch: Annotated[str, typer.Option(hidden=True)] = "ovsk",  # mn's; the bridges speak every version of OpenFlow
    live: LiveOption = False,
    live_port: LivePortOption = None,
    plugin: PluginOption = None,
) -> None:
    """Open Mininet's command line on a working fabric, with trace, rules, burst, top, fail and capture.

    Example: zcube shell zcube,gpus=32,per_switch=8
    """
    from zcube.live.relay import connect_to_controller, start_relay
    from zcube.live.setup import LiveOptions, set_up
    from zcube.live.terminals import XtermWanted, open_xterm
    from zcube.live.view.server import listen
    from zcube.testbed.emulation import machine
    from zcube.testbed.emulation.sandbox import Sandbox

    if switch.partition(",")[0] not in _MININETS_NAMES_FOR_OPEN_VSWITCH:
        raise InputError(f"--switch {switch}: the switches are Open vSwitch; leave the option out")
    apps = list(filter(None, [controller, *(app or ())]))
    setup = set_up(LiveOptions(spec, engine, policy, pfc, rate_scale, apps, real_arp, topo, custom, addresses))
    machine.check_programs(machine.SHELL_PROGRAMS)
    machine.check_room_for_shells(setup.policy.fabric)
    progress, remote_ports = TerminalProgress(), setup.controller.remote_ports
    for warning in setup.warnings:
        progress.note(f"Warning: {warning}")
    if remote_ports and (probe := connect_to_controller(remote_ports)):
        probe.close()
    elif remote_ports:
        progress.note(
            f"No controller listens on 127.0.0.1:{remote_ports[0]} yet; the switches try again each second. "
            f"In another terminal, run: zcube controller --port {remote_ports[0]} APP.py"
        )
    listener = listen(live_port) if live or live_port is not None else None
    if listener:
        progress.note(f"Live view: {listener.address}")
    from zcube.live.shell import interact  # it imports Mininet, which works only on Linux

    def on_report(report: object) -> None:
        if isinstance(report, socket.socket):
            start_relay(report, remote_ports)
        elif isinstance(report, XtermWanted):
            open_xterm(report)
        else:  # the prompt is ready, and Ctrl-C is now Mininet's
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    Sandbox(on_report, interactive=True, inherited=[listener.descriptor] if listener else []).run(
        interact, setup, listener, xterms
    )

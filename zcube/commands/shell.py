import signal
from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import PluginOption, PolicyOption, SpecArgument
from zcube.commands.terminal import TerminalProgress
from zcube.live.network import DEFAULT_RATE_SCALE


def shell(
    spec: SpecArgument,
    engine: Annotated[str, typer.Option(help="ovs or linux.")] = "ovs",
    rate_scale: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Links run at 1/N of their real rate.", metavar="N")
    ] = DEFAULT_RATE_SCALE,
    policy: PolicyOption = None,
    pfc: Annotated[bool, typer.Option("--pfc", help="Make the fabric lossless, with the default thresholds.")] = False,
    controller: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Your own os-ken or Ryu app, in place of ours. It runs with your rights."),
    ] = None,
    plugin: PluginOption = None,
) -> None:
    """Open Mininet's command line on a working fabric, with trace, rules, burst, top, fail and capture.

    Example: zcube shell zcube,gpus=32,per_switch=8
    """
    from zcube.live.setup import set_up
    from zcube.testbed.emulation import machine
    from zcube.testbed.emulation.sandbox import Sandbox

    setup = set_up(spec, engine, policy, pfc, rate_scale, controller)
    machine.check_programs(machine.SHELL_PROGRAMS)
    machine.check_room_for_shells(setup.policy.fabric)
    for warning in setup.warnings:
        TerminalProgress().note(f"Warning: {warning}")
    from zcube.live.shell import interact  # it imports Mininet, which works only on Linux

    def leave_ctrl_c_to_mininet(_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    Sandbox(leave_ctrl_c_to_mininet, interactive=True).run(interact, setup)

import signal
from typing import Annotated

import typer

from zcube.terminal import SpecArgument


def shell(
    spec: SpecArgument,
    engine: Annotated[str, typer.Option(help="ovs or linux.")] = "ovs",
    rate_scale: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Links run at 1/N of their real rate.", metavar="N")
    ] = 20_000,
) -> None:
    """Open Mininet's command line on a working fabric. `trace g0 g9` there follows real packets.

    Example: sudo zcube shell zcube,gpus=32,per_switch=8
    """
    from controllers.policies import default_policy
    from scenarios.schema import packet_engine
    from testbed.emulation import machine
    from testbed.emulation.links import LinkModel
    from testbed.emulation.sandbox import Sandbox
    from testbed.fabrics import build_fabric

    engine = packet_engine(engine)
    policy = default_policy(build_fabric(spec))
    machine.check_engine(engine, policy.fabric)
    from scenarios.shell import interact  # it loads Mininet, which only Linux can

    def leave_ctrl_c_to_mininet(_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    Sandbox(leave_ctrl_c_to_mininet, interactive=True).run(interact, engine, policy, LinkModel(rate_scale))

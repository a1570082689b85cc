import signal
from typing import Annotated

import typer

from zcube.options import PolicyOption, SpecArgument


def shell(
    spec: SpecArgument,
    engine: Annotated[str, typer.Option(help="ovs or linux.")] = "ovs",
    rate_scale: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Links run at 1/N of their real rate.", metavar="N")
    ] = 20_000,
    policy: PolicyOption = None,
    pfc: Annotated[bool, typer.Option("--pfc", help="Make the fabric lossless, with the default thresholds.")] = False,
) -> None:
    """Open Mininet's command line on a working fabric. `trace g0 g9` there follows real packets.

    Example: sudo zcube shell zcube,gpus=32,per_switch=8
    """
    from controllers.policies import make_policy
    from scenarios.options import Options
    from scenarios.schema import packet_engine
    from testbed.emulation import machine
    from testbed.emulation.features import check_transport
    from testbed.emulation.links import DEFAULT_BUFFER_BYTES, LinkModel
    from testbed.emulation.sandbox import Sandbox
    from testbed.fabrics import build_fabric

    engine = packet_engine(engine)
    router = make_policy(build_fabric(spec), policy)
    transport = Options(pfc=pfc).transport()
    buffer_bytes = max(DEFAULT_BUFFER_BYTES, transport.lossless_bytes(router.fabric) if pfc else 0)
    machine.check_engine(engine, router)
    check_transport(transport)
    from scenarios.shell import interact  # it loads Mininet, which only Linux can

    def leave_ctrl_c_to_mininet(_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    model = LinkModel(rate_scale, buffer_bytes, transport)
    Sandbox(leave_ctrl_c_to_mininet, interactive=True).run(interact, engine, router, model)

"""What a bench is made from, checked before anything is built."""

import re
from dataclasses import dataclass
from pathlib import Path

from zcube.controllers.policies.policy import Policy
from zcube.controllers.policies.registry import make_policy
from zcube.scenarios.options import Options
from zcube.scenarios.schema import packet_engine
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.features import check_transport
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES, LinkModel
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.textfile import read_text


@dataclass(frozen=True)
class LiveSetup:
    engine: str
    policy: Policy
    model: LinkModel
    app: Path | None
    warnings: list[str]


def set_up(spec: str, engine: str, policy: str | None, pfc: bool, rate_scale: float, app: Path | None) -> LiveSetup:
    engine = packet_engine(engine)
    router = make_policy(fabric := build_fabric(spec), policy)
    if not 1 <= rate_scale <= 1e6:
        raise InputError("rate_scale must be between 1 and 1,000,000")
    if app and (engine != "ovs" or pfc):
        raise InputError("your own controller needs the ovs engine, and no PFC, which has to know the rules")
    if app and app.suffix != ".py":
        raise InputError(f"{app}: a controller is a Python file, like my_app.py")
    warnings = []
    inner_cables = sum(fabric.tier(port) == "fabric" for port in range(0, len(fabric.ports), 2))
    has_loops = inner_cables > len(fabric.switches) - len(set(fabric.islands.values()))
    if app and re.search("OFPP_(FLOOD|ALL|NORMAL)", read_text(app, 10**7, "a Python file")) and has_loops:
        warnings.append(
            f"{app.name} floods, and this fabric has loops: a flooded frame will circle and multiply for ever. "
            "Try it on a tree, such as clos,gpus=4,gpus_per_server=1,per_leaf=2,oversubscription=2."
        )
    transport = Options(pfc=pfc).transport()
    machine.check_engine(engine, router)
    check_transport(transport)
    buffer_bytes = max(DEFAULT_BUFFER_BYTES, transport.lossless_bytes(fabric) if pfc else 0)
    return LiveSetup(engine, router, LinkModel(rate_scale, buffer_bytes, transport), app and app.absolute(), warnings)

"""What a live fabric is made from, checked before anything is built."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zcube.controllers.policies.policy import Policy
from zcube.controllers.policies.registry import make_policy
from zcube.engines.emulated.engine import EmulatedEngine
from zcube.engines.ovs import OvsEngine
from zcube.engines.registry import check_size, find_emulated_engine
from zcube.scenarios.options import Options
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES, LinkModel
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.textfile import read_text

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator


@dataclass(frozen=True)
class LiveSetup:
    engine: str
    build: Callable[[Policy, LinkModel], "Emulator"]
    policy: Policy
    model: LinkModel
    users_controller: bool
    warnings: list[str]


def set_up(
    spec: str, engine_name: str, policy: str | None, pfc: bool, rate_scale: float, app: Path | None
) -> LiveSetup:
    engine = find_emulated_engine(engine_name)
    router = make_policy(fabric := build_fabric(spec), policy)
    if not 1 <= rate_scale <= 1e6:
        raise InputError("rate_scale must be between 1 and 1,000,000")
    if app:
        _check_users_controller(engine, app, pfc)
    build = (
        partial(engine.build, app=app and app.absolute(), live=True) if isinstance(engine, OvsEngine) else engine.build
    )
    warnings = []
    inner_cables = sum(fabric.tier(port) == "fabric" for port in range(0, len(fabric.ports), 2))
    has_loops = inner_cables > len(fabric.switches) - len(set(fabric.islands.values()))
    if app and re.search("OFPP_(FLOOD|ALL|NORMAL)", read_text(app, 10**7, "a Python file")) and has_loops:
        warnings.append(
            f"{app.name} floods, and this fabric has loops: a flooded frame will circle and multiply for ever. "
            "Try it on a tree, such as clos,gpus=4,gpus_per_server=1,per_leaf=2,oversubscription=2."
        )
    transport = Options(pfc=pfc).transport()
    check_size(engine, fabric)
    engine.check_machine(router, transport)
    buffer_bytes = max(DEFAULT_BUFFER_BYTES, transport.lossless_bytes(fabric) if pfc else 0)
    return LiveSetup(engine.name, build, router, LinkModel(rate_scale, buffer_bytes, transport), bool(app), warnings)


def _check_users_controller(engine: EmulatedEngine, app: Path, pfc: bool) -> None:
    if not isinstance(engine, OvsEngine) or pfc:
        raise InputError("your own controller needs the ovs engine, and no PFC, which has to know the rules")
    if app.suffix != ".py":
        raise InputError(f"{app}: a controller is a Python file, like my_app.py")

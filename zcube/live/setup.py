"""What a live fabric is made from, checked before anything is built."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zcube.controllers.openflow.choice import ControllerChoice, choose_controller
from zcube.controllers.policies.policy import Policy
from zcube.controllers.policies.registry import make_policy
from zcube.engines.ovs import OvsEngine
from zcube.engines.registry import check_size, find_emulated_engine
from zcube.live.address_file import with_addresses
from zcube.scenarios.options import Options
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES, LinkModel
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.fabric import Fabric

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator


@dataclass(frozen=True)
class LiveOptions:
    """What a user asks for. The fabric is a `spec`, or else Mininet's `topo`."""

    spec: str | None
    engine: str
    policy: str | None
    pfc: bool
    rate_scale: float
    controller: Sequence[str | os.PathLike[str]]
    real_arp: bool
    topo: str | None
    custom: Path | None
    addresses: Path | None


@dataclass(frozen=True)
class LiveSetup:
    name: str
    engine: str
    build: Callable[[Policy, LinkModel], "Emulator"]
    policy: Policy
    model: LinkModel
    controller: ControllerChoice
    warnings: list[str]


def set_up(options: LiveOptions) -> LiveSetup:
    engine, pfc = find_emulated_engine(options.engine), options.pfc
    if not 1 <= options.rate_scale <= 1e6:
        raise InputError("rate_scale must be between 1 and 1,000,000")
    fabric = _fabric(options)
    check_size(engine, fabric)
    if options.addresses:
        fabric = with_addresses(fabric, options.addresses)
    router, controller = make_policy(fabric, options.policy), choose_controller(options.controller)
    if controller.is_users and (pfc or not engine.abilities.controller):
        raise InputError("your own controller needs the ovs engine, and no PFC, which has to know the rules")
    if options.real_arp and not engine.abilities.controller:
        raise InputError("real ARP needs the ovs engine, whose controller answers it")
    if fabric.has_own_addresses and not controller.is_users:
        raise InputError(
            "the built-in controller routes only the addresses 10.0.0.1, 10.0.0.2, …; leave out the hosts' ip and "
            "defaultRoute, or give your own controller, such as --controller ryu.app.simple_switch_13"
        )
    if fabric.nic_addresses and not controller.is_users:
        raise InputError("the built-in controller routes only its own addresses; with yours, give --controller too")
    build = engine.build
    if isinstance(engine, OvsEngine):
        build = partial(engine.build, live_with=controller, real_arp=options.real_arp or fabric.has_own_addresses)
    transport = Options(pfc=pfc).transport()
    engine.check_machine(router, transport)
    buffer_bytes = max(DEFAULT_BUFFER_BYTES, transport.lossless_bytes(fabric) if pfc else 0)
    model, name = LinkModel(options.rate_scale, buffer_bytes, transport), options.spec or str(options.topo)
    return LiveSetup(name, engine.name, build, router, model, controller, _warnings(fabric, controller))


def _fabric(options: LiveOptions) -> Fabric:
    if options.custom and not options.topo:
        raise InputError(f"--custom needs --topo NAME, with a name from `topos` in {options.custom.name}")
    if (options.spec is None) == (options.topo is None):
        raise InputError("give one fabric: a spec such as zcube,gpus=32, or --topo NAME for one of Mininet's")
    if options.spec is not None:
        return build_fabric(options.spec)
    machine.check_privileges()
    from zcube.testbed.emulation.mininet_topo import topo_fabric  # it loads Mininet, which only Linux can

    return topo_fabric(str(options.topo), options.custom, options.rate_scale)


def _warnings(fabric: Fabric, controller: ControllerChoice) -> list[str]:
    inner_cables = sum(fabric.tier(port) == "fabric" for port in range(0, len(fabric.ports), 2))
    has_loops = inner_cables > len(fabric.switches) - len(set(fabric.islands.values()))
    if not has_loops or not (app := controller.flooding_app()):
        return []
    return [
        f"{app} floods, and this fabric has loops: a flooded frame will circle and multiply for ever. "
        "Add spanning tree, or try it on a tree, such as --topo tree,depth=2."
    ]

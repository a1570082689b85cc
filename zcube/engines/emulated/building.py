"""Brings up a working fabric inside a sandbox. It is apart from the engines so that a sandbox need not load those."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.policies.policy import Policy
from zcube.testbed.emulation.links import LinkModel

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator


def build_ovs(policy: Policy, model: LinkModel, app: Path | None = None, live: bool = False) -> "Emulator":
    """With a user's `app` as the controller, the policy only decides how hosts address their frames.

    A `live` fabric has all its bridges in one Open vSwitch, where a user's `ovs-vsctl show` finds them.
    """
    from zcube.controllers.openflow import process  # these load Mininet, which only Linux can
    from zcube.testbed.emulation import ovs, userspace_datapath
    from zcube.testbed.emulation.emulator import Emulator

    fabric = policy.fabric
    emulator = Emulator(fabric, compile_rules(policy.paths), model, switch_namespaces=False, own_macs=bool(app))
    daemons = emulator.daemons
    controller = process.UsersController(daemons, app, fabric) if app else process.Controller(daemons, policy.paths)
    emulator.control = controller
    with ovs.starting_daemons(emulator, on_each_core=not live):
        emulator.build()
    controller.wait_until_listening()
    ovs.add_bridges(emulator, process.PORT)
    controller.settle(frozenset())
    if emulator.datapath == "userspace":
        userspace_datapath.tune(emulator)
    elif model.transport.congestion_control != "window":
        ovs.release_senders(emulator)
    return emulator


def build_linux(policy: Policy, model: LinkModel) -> "Emulator":
    from zcube.testbed.emulation.emulator import Emulator  # these load Mininet, which only Linux can
    from zcube.testbed.emulation.kernel_switches import KernelSwitches

    emulator = Emulator(policy.fabric, compile_rules(policy.paths), model, switch_namespaces=True)
    emulator.build()
    emulator.control = KernelSwitches(emulator, partial(rules_without, emulator.fabric, emulator.forwarding))
    return emulator

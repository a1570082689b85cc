"""Brings up a working fabric inside a sandbox. It is apart from the engines so that a sandbox need not load those."""

from functools import partial
from typing import TYPE_CHECKING

from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.openflow.briefing import FabricBriefing
from zcube.controllers.openflow.choice import ControllerChoice
from zcube.controllers.policies.policy import Policy
from zcube.testbed.emulation.links import LinkModel

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator
    from zcube.testbed.emulation.hosts import Neighbours


def build_ovs(
    policy: Policy, model: LinkModel, live_with: ControllerChoice | None = None, real_arp: bool = False
) -> "Emulator":
    """`live_with` is the controller of a live fabric. If it is a user's, the policy only decides hosts' addresses.

    A live fabric has all its bridges in one Open vSwitch, where a user's `ovs-vsctl show` finds them.
    """
    from zcube.controllers.openflow import process  # these load Mininet, which only Linux can
    from zcube.testbed.emulation import ovs, userspace_datapath
    from zcube.testbed.emulation.emulator import Emulator

    fabric, choice = policy.fabric, live_with or ControllerChoice()
    neighbours: Neighbours = "arp" if real_arp else "static" if choice.is_users else "gateway"
    emulator = Emulator(fabric, compile_rules(policy.paths), model, switch_namespaces=False, neighbours=neighbours)
    controller: process.Controller | process.RemoteController
    if choice.remote_ports:
        controller = process.RemoteController(fabric)
    elif choice.apps:
        controller = process.UsersController(emulator.daemons, choice.apps, fabric)
    else:
        controller = process.Controller(emulator.daemons, FabricBriefing(policy.paths, real_arp))
    emulator.control = controller
    with ovs.starting_daemons(emulator, on_each_core=not live_with):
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

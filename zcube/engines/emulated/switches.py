"""Brings up a working fabric for each packet engine. Runs inside a sandbox."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.openflow import process
from zcube.controllers.policies.policy import Policy
from zcube.testbed.emulation import ovs
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.kernel_switches import KernelSwitches
from zcube.testbed.emulation.links import LinkModel


def ovs_emulator(policy: Policy, model: LinkModel, app: Path | None = None) -> Emulator:
    """With a user's `app`, the policy only decides how hosts address their frames."""
    emulator = Emulator(policy.fabric, compile_rules(policy.paths), model, switch_namespaces=False, own_macs=bool(app))
    emulator.control = controller = (
        process.UsersController(emulator.daemons, app, emulator.fabric)
        if app
        else process.Controller(emulator.daemons, policy.paths)
    )
    ovs.start_daemons(emulator)
    emulator.build()
    controller.wait_until_listening()
    ovs.add_bridges(emulator, process.PORT)
    controller.settle(frozenset())
    if emulator.datapath == "userspace":
        ovs.tune_userspace(emulator)
    elif model.transport.congestion_control != "window":
        ovs.release_senders(emulator)
    return emulator


def _linux_emulator(policy: Policy, model: LinkModel) -> Emulator:
    emulator = Emulator(policy.fabric, compile_rules(policy.paths), model, switch_namespaces=True)
    emulator.build()
    emulator.control = KernelSwitches(emulator, partial(rules_without, emulator.fabric, emulator.forwarding))
    return emulator


LABS: dict[str, Callable[[Policy, LinkModel], Emulator]] = {"ovs": ovs_emulator, "linux": _linux_emulator}

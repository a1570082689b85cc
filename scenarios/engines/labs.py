"""Brings up a working fabric for each packet engine. Runs inside a sandbox."""

from collections.abc import Callable

from controllers import process
from controllers.compiler import compile_rules
from controllers.policy import Policy
from testbed.emulation import kernel_switches, ovs
from testbed.emulation.lab import Lab
from testbed.emulation.links import LinkModel


def _ovs_lab(policy: Policy, model: LinkModel) -> Lab:
    lab = Lab(policy.fabric, compile_rules(policy), model, switch_namespaces=False)
    controller = process.Controller(lab.daemons, lab.forwarding)
    ovs.start_daemons(lab)
    lab.build()
    controller.wait_until_listening()
    ovs.add_bridges(lab, process.PORT)
    controller.wait_until_programmed()
    if lab.datapath == "userspace":
        ovs.tune_userspace(lab)
    return lab


def _linux_lab(policy: Policy, model: LinkModel) -> Lab:
    lab = Lab(policy.fabric, compile_rules(policy), model, switch_namespaces=True)
    lab.build()
    kernel_switches.start(lab)
    return lab


LABS: dict[str, Callable[[Policy, LinkModel], Lab]] = {"ovs": _ovs_lab, "linux": _linux_lab}

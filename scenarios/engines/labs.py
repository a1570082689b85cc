"""Brings up a working fabric for each packet engine. Runs inside a sandbox."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from controllers import process
from controllers.compiler import compile_rules, rules_without
from controllers.policy import Policy
from testbed.emulation import ovs
from testbed.emulation.kernel_switches import KernelSwitches
from testbed.emulation.lab import Lab
from testbed.emulation.links import LinkModel


def ovs_lab(policy: Policy, model: LinkModel, app: Path | None = None) -> Lab:
    """With a user's `app`, the policy only decides how hosts address their frames."""
    lab = Lab(policy.fabric, compile_rules(policy.paths), model, switch_namespaces=False, own_macs=bool(app))
    lab.control = controller = (
        process.UsersController(lab.daemons, app, lab.fabric) if app else process.Controller(lab.daemons, policy.paths)
    )
    ovs.start_daemons(lab)
    lab.build()
    controller.wait_until_listening()
    ovs.add_bridges(lab, process.PORT)
    controller.settle(frozenset())
    if lab.datapath == "userspace":
        ovs.tune_userspace(lab)
    elif model.transport.congestion_control != "window":
        ovs.release_senders(lab)
    return lab


def _linux_lab(policy: Policy, model: LinkModel) -> Lab:
    lab = Lab(policy.fabric, compile_rules(policy.paths), model, switch_namespaces=True)
    lab.build()
    lab.control = KernelSwitches(lab, partial(rules_without, lab.fabric, lab.forwarding))
    return lab


LABS: dict[str, Callable[[Policy, LinkModel], Lab]] = {"ovs": ovs_lab, "linux": _linux_lab}

"""The `linux` engine: each switch is a network namespace, with the policy's rules as kernel routes."""

from functools import partial
from typing import TYPE_CHECKING

from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.policies.policy import Policy
from zcube.engines.emulated.engine import EmulatedEngine
from zcube.testbed.emulation.links import LinkModel

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator


class LinuxEngine(EmulatedEngine):
    description = "Mininet and kernel routing"
    abilities = EmulatedEngine.abilities.model_copy(update={"max_gpus": 4096})

    def build(self, policy: Policy, model: LinkModel) -> "Emulator":
        from zcube.testbed.emulation.emulator import Emulator  # these load Mininet, which only Linux can
        from zcube.testbed.emulation.kernel_switches import KernelSwitches

        emulator = Emulator(policy.fabric, compile_rules(policy.paths), model, switch_namespaces=True)
        emulator.build()
        emulator.control = KernelSwitches(emulator, partial(rules_without, emulator.fabric, emulator.forwarding))
        return emulator

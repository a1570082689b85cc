"""The `ovs` engine: Open vSwitch bridges, programmed over OpenFlow by the controller."""

import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from zcube.controllers.compiler import compile_rules
from zcube.controllers.policies.policy import Policy
from zcube.engines.emulated.engine import EmulatedEngine
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.sandbox import child_environment, search_path

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator


class OvsEngine(EmulatedEngine):
    description = "Mininet and Open vSwitch"
    abilities = EmulatedEngine.abilities.model_copy(update={"controller": True, "max_gpus": 128})
    programs = machine.HOST_PROGRAMS | machine.OVS_PROGRAMS

    def build(self, policy: Policy, model: LinkModel, app: Path | None = None) -> "Emulator":
        """With a user's `app` as the controller, the policy only decides how hosts address their frames."""
        from zcube.controllers.openflow import process  # these load Mininet, which only Linux can
        from zcube.testbed.emulation import ovs, userspace_datapath
        from zcube.testbed.emulation.emulator import Emulator

        fabric = policy.fabric
        emulator = Emulator(fabric, compile_rules(policy.paths), model, switch_namespaces=False, own_macs=bool(app))
        daemons = emulator.daemons
        controller = process.UsersController(daemons, app, fabric) if app else process.Controller(daemons, policy.paths)
        emulator.control = controller
        ovs.start_daemons(emulator)
        emulator.build()
        controller.wait_until_listening()
        ovs.add_bridges(emulator, process.PORT)
        controller.settle(frozenset())
        if emulator.datapath == "userspace":
            userspace_datapath.tune(emulator)
        elif model.transport.congestion_control != "window":
            ovs.release_senders(emulator)
        return emulator

    def versions(self) -> dict[str, str]:
        if not (program := shutil.which("ovs-vswitchd", path=search_path())):
            return super().versions()
        banner = subprocess.run([program, "--version"], capture_output=True, text=True, env=child_environment()).stdout
        return super().versions() | {"openvswitch": banner.partition("\n")[0].rpartition(" ")[2]}

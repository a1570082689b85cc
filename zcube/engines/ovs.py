"""The `ovs` engine: Open vSwitch bridges, programmed over OpenFlow by the controller."""

import shutil
import subprocess

from zcube.engines.emulated.building import build_ovs
from zcube.engines.emulated.engine import EmulatedEngine
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.sandbox import child_environment, search_path


class OvsEngine(EmulatedEngine):
    description = "Mininet and Open vSwitch"
    abilities = EmulatedEngine.abilities.model_copy(update={"controller": True, "max_gpus": 128})
    programs = machine.HOST_PROGRAMS | machine.OVS_PROGRAMS
    build = staticmethod(build_ovs)

    def versions(self) -> dict[str, str]:
        if not (program := shutil.which("ovs-vswitchd", path=search_path())):
            return super().versions()
        banner = subprocess.run([program, "--version"], capture_output=True, text=True, env=child_environment()).stdout
        return super().versions() | {"openvswitch": banner.partition("\n")[0].rpartition(" ")[2]}

"""The `linux` engine: each switch is a network namespace, with the policy's rules as kernel routes."""

from zcube.engines.emulated.building import build_linux
from zcube.engines.emulated.engine import EmulatedEngine


class LinuxEngine(EmulatedEngine):
    description = "Mininet and kernel routing"
    abilities = EmulatedEngine.abilities.model_copy(update={"max_gpus": 4096})
    build = staticmethod(build_linux)

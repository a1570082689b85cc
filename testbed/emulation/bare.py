"""Devices as empty network namespaces, joined as a cable list says. Nothing is configured. Runs inside a sandbox."""

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager

from zcube.testbed.emulation import links, namespaces, syscalls
from zcube.testbed.emulation.namespaces import inside, set_sysctls
from zcube.testbed.emulation.processes import Daemons, batch
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.formats.listing import Cable, interface


class BareNetwork:
    def __init__(self, cables: Sequence[Cable]) -> None:
        if os.getpid() != 1:
            raise MachineError("an emulated fabric can only be built inside a Sandbox")
        self.daemons = Daemons()
        self.devices = list(dict.fromkeys(end.device for cable in cables for end in cable[:2]))
        for end in (end for cable in cables for end in cable[:2]):
            if not re.fullmatch(r"[\w.-]{1,15}", interface(end)):
                raise InputError(f"Linux cannot name an interface {interface(end)!r}, so {end.device} cannot be booted")
        syscalls.mount("tmpfs", "/var/tmp")  # where daemons leave their crash logs
        self._namespaces = {device: namespaces.create(str(number)) for number, device in enumerate(self.devices)}
        for device in self.devices:
            with self.inside(device):
                set_sysctls({f"ipv4/conf/{which}/rp_filter": 0 for which in ("all", "default")})
                batch("ip", ["link set lo up"])
        links.add_veths(
            [[f"name {interface(end)} netns {self._namespaces[end.device]}" for end in cable[:2]] for cable in cables]
        )

    def inside(self, device: str) -> AbstractContextManager[None]:
        return inside(self._namespaces[device])

"""From what dumps call a device and a port to what the plan calls them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from zcube.testbed.errors import InputError
from zcube.testbed.formats.cable_table import port_text
from zcube.testbed.formats.listing import GPU_NAME, End, interface
from zcube.testbed.io.csvfile import Table
from zcube.testbed.io.textfile import open_lines

MANAGEMENT = re.compile(r"eth0|(?:mgmt|management|oob|bmc|ipmi|idrac|ilo).*|(?:ma|em|me|fxp|eno)[\d/.]+", re.IGNORECASE)

_ALIAS = {"alias": ("alias", "observed_port", "lldp_port"), "port": ("port", "plan_port", "planned_port")}
_DEVICE = {"device": ("device", "hostname"), "plan_device": ("plan_device", "planned_device")}


class Names:
    def __init__(self, planned: Iterable[End]) -> None:
        self._devices: dict[str, str] = {}
        self._ports: dict[str, dict[str, End]] = defaultdict(dict)
        self._anywhere: dict[str, End] = {}  # a GPU's interfaces, which say whose they are on any host
        self._aliases: dict[tuple[str, str], End] = {}
        for end in planned:
            self._devices[end.device.lower()] = end.device
            self._ports[end.device][end.port.lower()] = end
            if GPU_NAME.fullmatch(end.device) and end.port.isdecimal():
                self._anywhere[interface(end)] = end

    def read_aliases(self, path: Path) -> None:
        with open_lines(path) as lines:
            for row in Table(lines, _ALIAS).rows(_ALIAS | _DEVICE, may_be_empty=_ALIAS | _DEVICE):
                device, becomes = row.cells.get("device", "").lower().strip("*"), row.cells.get("plan_device", "")
                alias, port = port_text(row.cells["alias"]).lower(), port_text(row.cells["port"])
                if becomes and not self.device(becomes):
                    raise InputError(f"line {row.line}: the plan has no device {becomes!r:.40}")
                if alias and port:
                    end = End(self.device(becomes) or "", port)
                    if self._aliases.setdefault((device, alias), end) != end:
                        raise InputError(f"line {row.line}: {alias!r:.40} already stands for another port")
                elif device and becomes and not alias and not port:
                    self._devices[device] = self.device(becomes) or ""
                else:
                    raise InputError(f"line {row.line}: give alias and port, or device and plan_device")

    def device(self, name: str) -> str | None:
        return next((self._devices[spelling] for spelling in _shortened(name) if spelling in self._devices), None)

    def end(self, host: str, port: str) -> End:
        """In the plan's spelling, as far as the plan has them."""
        device, key = self.device(host), port.strip().lower()
        if self._aliases:
            hosts = (*_shortened(host), (device or "").lower(), "")
            if alias := next((self._aliases[own, key] for own in hosts if (own, key) in self._aliases), None):
                device, port, key = alias.device or device, alias.port, alias.port.lower()
        if key in self._anywhere:
            return self._anywhere[key]
        if device is None:
            return End(host.strip().lower(), port.strip())
        ports = self._ports[device]
        number = (
            re.fullmatch(rf"(?:swp|port ?|{re.escape(device.lower())}-eth)?0*(\d+)", key) if key not in ports else None
        )
        return ports.get(number[1] if number else key) or End(device, number[1] if number else port.strip())

    def planned(self, end: End) -> bool:
        return end.port.lower() in self._ports.get(end.device, ())

    def is_switch(self, device: str) -> bool:
        return device in self._ports and not GPU_NAME.fullmatch(device)


def _shortened(host: str) -> list[str]:
    """A host name, and the same with less and less of its domain."""
    parts = host.strip().lower().split(".")
    return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]

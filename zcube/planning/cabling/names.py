"""Translates the names of devices and ports in LLDP dumps into the plan's names."""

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

_ALIAS_COLUMNS = {"alias": ("alias", "observed_port", "lldp_port"), "port": ("port", "plan_port", "planned_port")}
_DEVICE_COLUMNS = {"device": ("device", "hostname"), "plan_device": ("plan_device", "planned_device")}


class Names:
    def __init__(self, planned: Iterable[End]) -> None:
        self._devices: dict[str, str] = {}
        self._ports: dict[str, dict[str, End]] = defaultdict(dict)
        self._gpu_interfaces: dict[str, End] = {}  # their names identify the GPU, whichever host reports them
        self._aliases: dict[tuple[str, str], End] = {}
        for end in planned:
            self._devices[end.device.lower()] = end.device
            self._ports[end.device][end.port.lower()] = end
            if GPU_NAME.fullmatch(end.device) and end.port.isdecimal():
                self._gpu_interfaces[interface(end)] = end

    def read_aliases(self, path: Path) -> None:
        with open_lines(path) as lines:
            columns = _ALIAS_COLUMNS | _DEVICE_COLUMNS
            for row in Table(lines, _ALIAS_COLUMNS).rows(columns, may_be_empty=columns):
                device, plan_device = row.cells.get("device", "").lower().strip("*"), row.cells.get("plan_device", "")
                alias, port = port_text(row.cells["alias"]).lower(), port_text(row.cells["port"])
                if plan_device and not self.device(plan_device):
                    raise InputError(f"line {row.line}: the plan has no device {plan_device!r:.40}; see its cables.csv")
                if alias and port:
                    end = End(self.device(plan_device) or "", port)
                    if self._aliases.setdefault((device, alias), end) != end:
                        raise InputError(f"line {row.line}: {alias!r:.40} already stands for another port; keep one")
                elif device and plan_device and not alias and not port:
                    self._devices[device] = self.device(plan_device) or ""
                else:
                    raise InputError(f"line {row.line}: give alias and port, or device and plan_device")

    def device(self, name: str) -> str | None:
        return next((self._devices[spelling] for spelling in _shortened(name) if spelling in self._devices), None)

    def end(self, host: str, port: str) -> End:
        """Returns a host's port under the plan's names. A name that the plan does not have is kept."""
        device, key = self.device(host), port.strip().lower()
        if self._aliases:
            hosts = (*_shortened(host), (device or "").lower(), "")
            if alias := next((self._aliases[name, key] for name in hosts if (name, key) in self._aliases), None):
                device, port, key = alias.device or device, alias.port, alias.port.lower()
        if key in self._gpu_interfaces:
            return self._gpu_interfaces[key]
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
    """Returns a host name, followed by its shorter forms: a.b.c, a.b and a."""
    parts = host.strip().lower().split(".")
    return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]

"""What an emulation needs of the machine, checked before anything is built."""

import ctypes.util
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from zcube.testbed.emulation.sandbox import search_path
from zcube.testbed.errors import MachineError
from zcube.testbed.model.fabric import Fabric

# Each program, and the Debian package that has it.
HOST_PROGRAMS = {"ip": "iproute2", "tc": "iproute2", "mnexec": "mininet", "ifconfig": "net-tools"}
OVS_PROGRAMS = dict.fromkeys(
    ("ovs-vswitchd", "ovsdb-server", "ovsdb-tool", "ovs-vsctl", "ovs-dpctl", "ovs-appctl"), "openvswitch-switch"
)

_BASE_BYTES = 400e6
_BYTES_PER_NODE = 2e6
_BYTES_PER_PORT = 0.1e6
_BYTES_PER_CONNECTION = 0.03e6
_BYTES_PER_BUSY_CONNECTION = 0.4e6


def check_privileges(otherwise: str = ", or use --engine fluid") -> None:
    if sys.platform != "linux":
        raise MachineError(f"emulation needs Linux; use the VM (vagrant up){otherwise}")
    if os.geteuid() != 0:
        raise MachineError(f"emulation needs root; run this with sudo{otherwise}")


def check_programs(programs: Mapping[str, str]) -> None:
    """`programs` gives the Debian package of each."""
    missing = {name: package for name, package in programs.items() if not shutil.which(name, path=search_path())}
    if missing:
        packages = " ".join(dict.fromkeys(missing.values()))
        raise MachineError(f"{', '.join(missing)} not found; run scripts/setup, or: sudo apt-get install {packages}")


def check_iperf() -> None:
    if not ctypes.util.find_library("iperf"):
        raise MachineError("iperf3's library not found; run scripts/setup, or: sudo apt-get install libiperf0")


def check_room(fabric: Fabric, connections: int, busy_at_once: int = 0) -> None:
    """Check memory, pseudo-terminals and file descriptors. Mininet gives each node a shell on a terminal."""
    nodes = len(fabric.names)
    memory = (
        _BASE_BYTES
        + nodes * _BYTES_PER_NODE
        + len(fabric.ports) * _BYTES_PER_PORT
        + connections * _BYTES_PER_CONNECTION
        + busy_at_once * _BYTES_PER_BUSY_CONNECTION
    )
    terminals = {name: int(Path("/proc/sys/kernel/pty", name).read_text()) for name in ("max", "reserve", "nr")}
    needs = (
        ("MB of memory", memory / 1e6, _available_memory() / 1e6, "free some"),
        ("pseudo-terminals", nodes, terminals["max"] - terminals["reserve"] - terminals["nr"], "raise kernel.pty.max"),
        ("file descriptors", descriptors_needed(fabric, connections), _descriptor_limit(), "raise `ulimit -Hn`"),
    )
    for what, needed, available, remedy in needs:
        if needed > available:
            raise MachineError(
                f"this emulation needs about {needed:,.0f} {what} and {available:,.0f} are available; "
                f"{remedy}, or use --engine fluid"
            )


def descriptors_needed(fabric: Fabric, connections: int) -> int:
    return 256 + 8 * len(fabric.names) + 2 * connections


def allow_descriptors(wanted: int) -> None:
    """Set this process's limit, and no higher than wanted: each Mininet node starts by closing them all."""
    import resource

    limit = _descriptor_limit()
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, limit), limit))


def _descriptor_limit() -> int:
    import resource  # not on Windows, where the fluid engine must still load

    return resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def _available_memory() -> float:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    available = 1024.0 * int(fields["MemAvailable"].split()[0])
    container_limit = Path("/sys/fs/cgroup/memory.max")
    if container_limit.exists() and (text := container_limit.read_text().strip()).isdigit():
        return min(available, int(text))
    return available

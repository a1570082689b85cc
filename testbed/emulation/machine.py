"""What an emulation needs of the machine, checked before anything is built."""

import ctypes.util
import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from zcube.testbed.emulation.sandbox import Caller, Sandbox, child_environment, search_path, unpacked_libraries
from zcube.testbed.errors import MachineError
from zcube.testbed.model.fabric import Fabric

# Each program, and the Debian package that has it.
HOST_PROGRAMS = {"ip": "iproute2", "tc": "iproute2"}
SHELL_PROGRAMS = {"mnexec": "mininet", "ifconfig": "net-tools"}  # only Mininet's command line needs these
OVS_PROGRAMS = dict.fromkeys(
    ("ovs-vswitchd", "ovsdb-server", "ovsdb-tool", "ovs-vsctl", "ovs-dpctl", "ovs-appctl", "ovs-ofctl"),
    "openvswitch-switch",
)

_BASE_BYTES = 400e6
_BYTES_PER_NODE = 0.5e6
_BYTES_PER_PROCESS = 30e6
_BYTES_PER_PORT = 0.1e6
_BYTES_PER_CONNECTION = 0.03e6
_BYTES_PER_BUSY_CONNECTION = 0.4e6


@cache
def check_privileges() -> None:
    """Check that a sandbox can be made, by making one. That needs Linux, and either root or user namespaces."""
    if sys.platform != "linux":
        raise MachineError("emulation needs Linux; use the VM (vagrant up)")
    Sandbox().run(_do_nothing)


def _do_nothing(caller: Caller) -> None:
    pass


def check_programs(programs: Mapping[str, str]) -> None:
    """`programs` gives the Debian package of each."""
    missing = {name: package for name, package in programs.items() if not shutil.which(name, path=search_path())}
    if missing:
        packages = " ".join(dict.fromkeys(missing.values()))
        raise MachineError(f"{', '.join(missing)} not found; run scripts/setup, or: sudo apt-get install {packages}")


def check_iperf() -> None:
    unpacked = any(file for folder in unpacked_libraries() for file in folder.glob("libiperf.so*"))
    if not unpacked and not ctypes.util.find_library("iperf"):
        raise MachineError("iperf3's library not found; run scripts/setup, or: sudo apt-get install libiperf0")


@cache
def check_mooncake() -> None:
    """It is loaded in another process, since it starts threads, and needs system libraries that pip does not bring."""
    if not importlib.util.find_spec("mooncake"):
        raise MachineError(
            "Mooncake is not installed; run scripts/setup --mooncake, or in the clone: pip install '.[mooncake]'"
        )
    command = [sys.executable, "-P", "-c", "import mooncake.engine"]
    if (done := subprocess.run(command, capture_output=True, text=True, env=child_environment())).returncode:
        reason = "".join(done.stderr.splitlines()[-1:]) or f"status {done.returncode}"
        raise MachineError(
            f"Mooncake cannot be loaded ({reason}); run scripts/setup --mooncake, "
            "or: sudo apt-get install libibverbs1 libnuma1 libcurl4"
        )


def check_room(fabric: Fabric, connections: int = 0, busy_at_once: int = 0, processes: int = 0) -> None:
    """Check memory and file descriptors. Of the `connections` that a run needs, only the busy ones must stay open."""
    memory = (
        _BASE_BYTES
        + len(fabric.names) * _BYTES_PER_NODE
        + len(fabric.ports) * _BYTES_PER_PORT
        + min(connections, most_connections(fabric)) * _BYTES_PER_CONNECTION
        + processes * _BYTES_PER_PROCESS
        + busy_at_once * _BYTES_PER_BUSY_CONNECTION
    )
    _require("MB of memory", memory / 1e6, _available_memory() / 1e6, "free some")
    _require("file descriptors", _descriptors_needed(fabric, busy_at_once), _descriptor_limit(), "raise `ulimit -Hn`")


def check_room_for_shells(fabric: Fabric) -> None:
    """Mininet's command line gives each node a shell on a terminal."""
    terminals = {name: int(Path("/proc/sys/kernel/pty", name).read_text()) for name in ("max", "reserve", "nr")}
    free = terminals["max"] - terminals["reserve"] - terminals["nr"]
    _require("pseudo-terminals", len(fabric.names), free, "raise kernel.pty.max")
    _require("file descriptors", descriptors_for_shells(fabric), _descriptor_limit(), "raise `ulimit -Hn`")


def _require(what: str, needed: float, available: float, remedy: str) -> None:
    if needed > available:
        raise MachineError(
            f"this emulation needs about {needed:,.0f} {what} and {available:,.0f} are available; {remedy}"
        )


def most_connections(fabric: Fabric) -> int:
    """How many the limit on file descriptors allows to be open at once."""
    return (_descriptor_limit() - _descriptors_needed(fabric, connections=0)) // 2


def descriptors_for_shells(fabric: Fabric) -> int:
    return _descriptors_needed(fabric, connections=len(fabric.ports) // 2) + 3 * len(fabric.names)


def _descriptors_needed(fabric: Fabric, connections: int) -> int:
    """Each node has a socket for reading its queues."""
    return 256 + len(fabric.names) + 2 * connections


def allow_descriptors(wanted: int = 1 << 20) -> None:
    """Set this process's limit, as far as the hard limit allows."""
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

"""Open vSwitch bridges, on a private `ovsdb-server` and `ovs-vswitchd` inside the sandbox."""

import os
import subprocess
from contextlib import suppress

from zcube.testbed.emulation import hosts
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.processes import RUN_DIR, batch, run
from zcube.testbed.emulation.sandbox import UNPACKED
from zcube.testbed.errors import MachineError
from zcube.testbed.model.fabric import peer

_DIRECTORY = RUN_DIR / "openvswitch"
# `dummy` is the same code as `netdev`, and forwards between the same real ports. It only leaves out each bridge's own
# tap device, which nothing here uses and which needs access to /dev/net/tun.
_DATAPATH_TYPES = {"kernel": "system", "userspace": "dummy"}
_HOUR_MS = 3_600_000
# The userspace datapath allocates and frees 32 jumbo buffers for every port on every turn of its loop.
# By default glibc hands that memory back to the kernel each time.
_MALLOC_TUNING = "glibc.malloc.trim_threshold=268435456:glibc.malloc.top_pad=16777216:glibc.malloc.tcache_count=128"


def kernel_datapath_works() -> bool:
    """Try to make a kernel datapath in this namespace. Its module may be absent, built in, or loaded on demand."""
    created = subprocess.run(["ovs-dpctl", "add-dp", "probe"], capture_output=True).returncode == 0
    if created:
        run("ovs-dpctl", "del-dp", "probe")
    return created


def start_daemons(emulator: Emulator) -> None:
    _DIRECTORY.mkdir()
    os.environ.update({f"OVS_{kind}DIR": str(_DIRECTORY) for kind in ("RUN", "DB", "LOG", "SYSCONF")})
    emulator.datapath = "kernel" if kernel_datapath_works() else "userspace"
    database, server = _DIRECTORY / "conf.db", _DIRECTORY / "db.sock"
    quiet = ["--pidfile", "-vconsole:warn", "-vsyslog:off"]
    run("ovsdb-tool", "create", str(database), *map(str, UNPACKED.glob("usr/share/openvswitch/vswitch.ovsschema")))
    emulator.daemons.start("ovsdb-server", ["ovsdb-server", str(database), f"--remote=punix:{server}", *quiet])
    emulator.daemons.wait_until(server.exists, "ovsdb-server")
    # Collecting statistics and expiring flows would both interrupt userspace forwarding.
    rarely = [f"other_config:{key}={_HOUR_MS}" for key in ("stats-update-interval", "max-idle")]
    run("ovs-vsctl", "--retry", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", *rarely)
    command = ["ovs-vswitchd", f"unix:{server}", "--enable-dummy", *quiet]
    emulator.daemons.start("ovs-vswitchd", command, GLIBC_TUNABLES=_MALLOC_TUNING)


def add_bridges(emulator: Emulator, controller_port: int) -> None:
    """Add a bridge for each switch, all in one transaction. A switch's datapath id is its node number."""
    fabric = emulator.fabric
    switch_ports = [port for switch in fabric.switch_nodes for port in fabric.ports_of[switch]]
    batch("ip", (f"link set {fabric.port_name(port)} up" for port in switch_ports))
    # Without the linux-noop QoS type, Open vSwitch would replace our queues with its own.
    words = ["--", "--id=@qos", "create", "QoS", "type=linux-noop"]
    for switch in fabric.switch_nodes:
        bridge = fabric.names[switch]
        words += ["--", f"--id=@{bridge}", "create", "Controller", f'target="tcp:127.0.0.1:{controller_port}"']
        words += ["max_backoff=1000", "inactivity_probe=0", "connection_mode=out-of-band"]
        words += ["--", "add-br", bridge, "--", "set", "Bridge", bridge, f"controller=@{bridge}", "fail_mode=secure"]
        words += [f"datapath_type={_DATAPATH_TYPES[emulator.datapath]}"]
        words += [f"other_config:datapath-id={switch:016x}"]
        for port in fabric.ports_of[switch]:
            name = fabric.port_name(port)
            words += ["--", "add-port", bridge, name, "qos=@qos"]
            words += ["--", "set", "Interface", name, f"ofport_request={fabric.ports[port].number}"]
    emulator.daemons.finish("ovs-vsctl", ["ovs-vsctl", *words])
    if errors := [line for line in emulator.daemons.output("ovs-vsctl") if "Error detected" in line]:
        raise MachineError(f"Open vSwitch could not make the bridges: {errors[0]}")


def forget_cached_flows() -> None:
    """Empty the datapath's cache. Even after a barrier, it would use the old rules for a moment."""
    run("ovs-appctl", "revalidator/purge")


def release_senders(emulator: Emulator) -> None:
    """Make the kernel datapath let go of a frame's socket as the frame enters the first switch.

    TCP would otherwise count frames in the switches' queues as still in its own NIC, and keep to two or
    three of them. A veth lets go on its GRO path, which frames take if the sender has no offloads.
    """
    fabric = emulator.fabric
    checksum_in_senders(emulator)
    names = [fabric.port_name(peer(port)) for gpu in range(fabric.gpus) for port in fabric.ports_of[gpu]]
    for name in names:
        hosts.enable_gro(name)
    with suppress(MachineError):  # before Linux 5.17, frames that arrive together may be merged
        batch("ip", (f"link set {name} gro_max_size 0" for name in names))


def checksum_in_senders(emulator: Emulator) -> None:
    for gpu in range(emulator.fabric.gpus):
        with emulator.inside(gpu):
            for port in emulator.fabric.ports_of[gpu]:
                hosts.compute_checksums(emulator.fabric.port_name(port))

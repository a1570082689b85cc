"""Open vSwitch bridges, on private `ovsdb-server` and `ovs-vswitchd` processes inside the sandbox."""

import itertools
import os
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from zcube.testbed.emulation import hosts
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.processes import RUN_DIR, batch, run
from zcube.testbed.emulation.sandbox import UNPACKED
from zcube.testbed.errors import MachineError
from zcube.testbed.model.fabric import Fabric, peer

_MOST_INSTANCES = 4
_DIRECTORY = RUN_DIR / "openvswitch"
# `dummy` is the same code as `netdev`, and forwards between the same real ports. It only leaves out each bridge's own
# tap device, which nothing here uses and which needs access to /dev/net/tun.
_DATAPATH_TYPES = {"kernel": "system", "userspace": "dummy"}
_PORT_FLAGS = {"NO_RECV": "receive", "NO_FWD": "forward", "NO_FLOOD": "flood", "NO_PACKET_IN": "packet-in"}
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


@contextmanager
def starting_daemons(emulator: Emulator, on_each_core: bool = False) -> Iterator[None]:
    """Start the instances of Open vSwitch while the block runs.

    An instance is an `ovs-vswitchd` with its database. `ovs-vsctl` and `ovs-appctl` find the first by default.

    The userspace datapath forwards in one thread, which polls every port on every turn. `on_each_core` shares the
    switches among several instances, which shortens each turn. More instances than cores only add wake-ups.
    """
    _DIRECTORY.mkdir()
    os.environ.update({f"OVS_{kind}DIR": str(_DIRECTORY) for kind in ("RUN", "DB", "LOG", "SYSCONF")})
    emulator.datapath = "kernel" if kernel_datapath_works() else "userspace"
    switches = emulator.fabric.switch_nodes
    count = 1
    if on_each_core and emulator.datapath == "userspace":
        count = max(1, min(len(os.sched_getaffinity(0)), len(switches), _MOST_INSTANCES))
    emulator.ovs_instances = [switches[instance::count] for instance in range(count)]
    with ThreadPoolExecutor(count) as pool:
        started = pool.map(partial(_start_instance, emulator), range(count))
        yield
        list(started)


def add_bridges(emulator: Emulator, controller_port: int) -> None:
    """Add a bridge for each switch."""
    fabric, count = emulator.fabric, len(emulator.ovs_instances)
    switch_ports = [port for switch in fabric.switch_nodes for port in fabric.ports_of[switch]]
    batch("ip", (f"link set {fabric.port_name(port)} up" for port in switch_ports))
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(partial(_add_bridges_to, emulator, controller_port), range(count)))


def daemon_name(program: str, instance: int) -> str:
    return f"{program} {instance + 1}" if instance else program


def forget_cached_flows() -> None:
    """Empty the datapaths' caches. Even after a barrier, they would use the old rules for a moment."""
    for control_socket in _DIRECTORY.glob("ovs-vswitchd.*.ctl"):
        run("ovs-appctl", "--target", str(control_socket), "revalidator/purge")


def clear_switches(fabric: Fabric) -> None:
    """Undo what a controller has set: rules, groups, meters, and the ports that spanning tree has blocked."""
    # A user may have limited a bridge to some versions. Only 1.0 has all the flags, and only later ones have groups.
    for switch, versions in itertools.product(fabric.switch_nodes, ("OpenFlow10", "OpenFlow13,OpenFlow14,OpenFlow15")):
        ofctl, bridge = partial(run, "ovs-ofctl", "-O", versions, "--no-names"), fabric.names[switch]
        with suppress(MachineError):
            for number, flags in re.findall(r"^ (\d+)\(.*\n +config: +(.*)", ofctl("show", bridge), re.MULTILINE):
                for flag in _PORT_FLAGS.keys() & flags.split():
                    ofctl("mod-port", bridge, number, _PORT_FLAGS[flag])
            for command in ("del-flows", "del-groups", "del-meters"):
                ofctl(command, bridge)


def reconnect_switches() -> None:
    """Have the switches connect to the controller at once. All must be in one instance."""
    run("ovs-appctl", "bridge/reconnect")


def _database_socket(instance: int) -> Path:
    return _DIRECTORY / f"db{instance or ''}.sock"


def _start_instance(emulator: Emulator, instance: int) -> None:
    daemons, database, server = emulator.daemons, _DIRECTORY / f"conf{instance or ''}.db", _database_socket(instance)
    options = ["-vconsole:warn", "-vsyslog:off", *([] if instance else ["--pidfile"])]
    run("ovsdb-tool", "create", str(database), *map(str, UNPACKED.glob("usr/share/openvswitch/vswitch.ovsschema")))
    command = ["ovsdb-server", str(database), f"--remote=punix:{server}", *options]
    daemons.start(daemon_name("ovsdb-server", instance), command)
    daemons.wait_until(server.exists, "ovsdb-server")
    # Collecting statistics and expiring flows would both interrupt userspace forwarding.
    rarely = [f"other_config:{key}={_HOUR_MS}" for key in ("stats-update-interval", "max-idle")]
    run("ovs-vsctl", f"--db=unix:{server}", "--retry", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", *rarely)
    command = ["ovs-vswitchd", f"unix:{server}", "--enable-dummy", *options]
    daemons.start(daemon_name("ovs-vswitchd", instance), command, GLIBC_TUNABLES=_MALLOC_TUNING)


def _add_bridges_to(emulator: Emulator, controller_port: int, instance: int) -> None:
    """All in one transaction."""
    fabric = emulator.fabric
    # Without the linux-noop QoS type, Open vSwitch would replace our queues with its own.
    words = [f"--db=unix:{_database_socket(instance)}", "--", "--id=@qos", "create", "QoS", "type=linux-noop"]
    for switch in emulator.ovs_instances[instance]:
        bridge = fabric.names[switch]
        words += ["--", f"--id=@{bridge}", "create", "Controller", f'target="tcp:127.0.0.1:{controller_port}"']
        words += ["max_backoff=1000", "inactivity_probe=0", "connection_mode=out-of-band"]
        words += ["--", "add-br", bridge, "--", "set", "Bridge", bridge, f"controller=@{bridge}", "fail_mode=secure"]
        words += [f"datapath_type={_DATAPATH_TYPES[emulator.datapath]}"]
        words += [f"other_config:datapath-id={fabric.datapath_id(switch):016x}"]
        for port in fabric.ports_of[switch]:
            name = fabric.port_name(port)
            words += ["--", "add-port", bridge, name, "qos=@qos"]
            words += ["--", "set", "Interface", name, f"ofport_request={fabric.ports[port].number}"]
    emulator.daemons.finish(client := daemon_name("ovs-vsctl", instance), ["ovs-vsctl", *words])
    if errors := [line for line in emulator.daemons.output(client) if "Error detected" in line]:
        raise MachineError(f"Open vSwitch could not make the bridges: {errors[0]}")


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

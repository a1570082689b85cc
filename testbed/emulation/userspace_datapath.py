"""Makes Open vSwitch's userspace datapath fit to be measured.

It sends every port's frames through one packet socket, and frames that wait in any of our queues count against that
socket's buffer. So by default one busy link makes the others lose frames.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

from zcube.testbed.emulation import syscalls
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import PRIORITY_TOS
from zcube.testbed.emulation.ovs import checksum_in_senders, daemon_name
from zcube.testbed.emulation.processes import batch, run
from zcube.testbed.errors import MachineError

_SOCKET_BUFFER_BYTES = 1 << 29  # a limit, not an allocation


def tune(emulator: Emulator) -> None:
    checksum_in_senders(emulator)
    for switches in emulator.ovs_instances:  # a process makes its sending socket for its first frame
        _send_one_frame(emulator, switches)
    try:
        borrowed = _borrow_packet_sockets(emulator)
        for handle in borrowed:
            syscalls.enlarge_receive_buffer(handle, _SOCKET_BUFFER_BYTES)
        for handle in borrowed:
            handle.setsockopt(socket.SOL_SOCKET, syscalls.SO_SNDBUFFORCE, _SOCKET_BUFFER_BYTES)
    except OSError:  # that needs root
        emulator.daemons.check()
        _queue_copies(emulator)


def _borrow_packet_sockets(emulator: Emulator) -> list[socket.socket]:
    names = [daemon_name("ovs-vswitchd", instance) for instance in range(len(emulator.ovs_instances))]
    packet_sockets = {f"socket:[{row.split()[-1]}]" for row in Path("/proc/net/packet").read_text().splitlines()}
    borrowed = []
    for pid in (emulator.daemons.processes[name].pid for name in names):
        for entry in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # closed since the listing
                if os.readlink(entry) in packet_sockets:
                    borrowed.append(socket.socket(fileno=syscalls.borrow_descriptor(pid, int(entry.name))))
    emulator.packet_sockets += borrowed
    return borrowed


def _queue_copies(emulator: Emulator) -> None:
    """Have each switch port queue a copy of every frame, which counts against no socket.

    A redirect makes such a copy, without copying the bytes. A port may not redirect to itself, so the frame goes to
    the loopback device's way out, and from there straight back.
    """
    fabric, every_frame = emulator.fabric, "protocol all u32 match u32 0 0"
    names = [fabric.port_name(port) for switch in fabric.switch_nodes for port in fabric.ports_of[switch]]
    lines = [
        "qdisc add dev lo clsact",
        *(f"filter add dev lo egress prio 1 {every_frame} indev {name} {_redirect(name)}" for name in names),
        *(f"qdisc add dev {name} egress_block 1 clsact" for name in names),
        f"filter add block 1 prio 1 {every_frame} indev lo flowid :1",
        f"filter add block 1 prio 2 {every_frame} {_redirect('lo')}",
    ]
    try:
        batch("tc", lines)
    except MachineError as error:
        raise MachineError(
            "without root, Open vSwitch's userspace datapath needs the kernel's sch_ingress and act_mirred; "
            "ask an administrator for `modprobe -a sch_ingress act_mirred`, or use --engine linux"
        ) from error


def _redirect(name: str) -> str:
    return f"action mirred egress redirect dev {name}"


def _send_one_frame(emulator: Emulator, switches: range) -> None:
    """Have one of these switches send a frame, to a GPU if it can. It skips the queue, and matches no rule or host."""
    fabric = emulator.fabric
    ports = (port for switch in switches for port in fabric.ports_of[switch])
    switch, number, _ = fabric.ports[min(ports, key=fabric.far_node)]
    ethernet, ipv4 = "0180c200000e0200000000000800", f"45{PRIORITY_TOS:02x}0014"  # its addresses are all zeros
    frame = (ethernet + ipv4).ljust(120, "0")
    run("ovs-ofctl", "packet-out", fabric.names[switch], f"in_port=controller,packet={frame},actions={number}")

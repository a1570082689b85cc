"""A fabric's hosts and shaped cables, inside a sandbox. Its switches are started separately."""

import ctypes
import mmap
import os
import socket
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from zcube.testbed.emulation import hosts, links, machine, mininet_objects
from zcube.testbed.emulation.addresses import own_mac
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.namespaces import SANDBOX, inside, set_sysctls
from zcube.testbed.emulation.processes import Daemons, batch
from zcube.testbed.errors import MachineError
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.routing import Forwarding


class ControlPlane(Protocol):
    """The part that keeps the switches' rules up to date as cables fail and come back."""

    def expect(self, down: frozenset[int]) -> None:
        """Prepare for these cables to be down. Some of them may be down already."""

    def settle(self, down: frozenset[int]) -> None:
        """Wait until the switches' rules avoid exactly these cables."""

    def restart(self) -> None: ...


class Emulator:
    """An emulated fabric: its hosts, cables and queues.

    With `switch_namespaces` each switch has a network namespace; otherwise all share the sandbox's.
    """

    control: ControlPlane  # once the switches are started

    def __init__(
        self,
        fabric: Fabric,
        forwarding: Forwarding,
        model: LinkModel,
        switch_namespaces: bool,
        neighbours: hosts.Neighbours = "gateway",
    ) -> None:
        if os.getpid() != 1:
            raise MachineError("an emulated fabric can only be built inside a Sandbox")
        self.fabric = fabric
        self.forwarding = forwarding
        self.model = model
        self.daemons = Daemons()
        self.datapath = ""  # what forwards the frames, once the switches are started
        self.ovs_instances: list[range] = []  # the switches of each ovs-vswitchd
        self.packet_sockets: list[socket.socket] = []  # ours, and copies of the userspace datapath's
        self.changes_begun = ctypes.c_int.from_buffer(mmap.mmap(-1, mmap.PAGESIZE))  # forked processes see it too
        self.pause_counts = (ctypes.c_int * len(fabric.ports)).from_buffer(mmap.mmap(-1, 4 * len(fabric.ports) + 4))
        self.neighbours = neighbours
        self.switch_namespaces = switch_namespaces
        self._namespaces: list[str] = []  # by node
        machine.allow_descriptors()
        set_sysctls(hosts.NODE_SYSCTLS)
        batch("ip", ["link set lo up"])

    def build(self) -> None:
        fabric = self.fabric
        self.net = mininet_objects.add_nodes(fabric, self.switch_namespaces)
        self._namespaces = [self.net.get(name).namespace for name in fabric.names]
        for namespace in self.ports_by_namespace():
            with inside(namespace):
                set_sysctls(hosts.NODE_SYSCTLS | hosts.tcp_sysctls(self.model))
                set_sysctls(hosts.ARP_SYSCTLS if self.neighbours == "arp" else {})
        links.add_veths([(self._end(port), self._end(peer(port))) for port in range(0, len(fabric.ports), 2)])
        mininet_objects.add_links(self.net, fabric)
        # Queues go on while the ports are still down: on a live port each costs a wait in the kernel.
        timeout_s, ports_in = self.model.timeout_s(fabric), self.ports_by_namespace()

        def shape(namespace: str) -> None:
            with inside(namespace):
                batch("tc", (line for port in ports_in[namespace] for line in links.shaping(fabric, port, self.model)))

        def configure(gpu: int) -> None:
            with self.inside(gpu):
                batch("ip", hosts.configuration(fabric, gpu, self.forwarding, self.model, timeout_s, self.neighbours))

        # Most of this is the start of two programs for each host, which the cores can share.
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(shape, reversed(ports_in)))  # switches have the most ports, so they go first
            list(pool.map(configure, range(fabric.gpus)))

    def start_shells(self) -> None:
        """Start the nodes' shells, for Mininet's command line."""
        machine.allow_descriptors(machine.descriptors_for_shells(self.fabric))  # each shell starts by closing them all
        mininet_objects.start_shells(self.net)
        machine.allow_descriptors()

    def stop(self) -> None:
        """Stop the daemons and close the sockets. This is optional: it only makes the sandbox end sooner.

        Closing a packet socket waits some 15 ms in the kernel, and a dying ovs-vswitchd would wait for
        each of its hundreds in turn. We hold the last copies, so we can wait for all at once.
        """
        for name in list(self.daemons.processes):
            self.daemons.stop(name)
        with ThreadPoolExecutor(64) as pool:
            pool.map(socket.socket.close, self.packet_sockets)

    def mac(self, port: int) -> str:
        node, number, _ = self.fabric.ports[port]
        return hosts.MAC if self.neighbours == "gateway" else own_mac(self.fabric, node, number)

    def inside(self, node: int) -> AbstractContextManager[None]:
        return inside(self._namespaces[node])

    def ports_by_namespace(self) -> dict[str, list[int]]:
        grouped: dict[str, list[int]] = defaultdict(list)
        for namespace, ports in zip(self._namespaces, self.fabric.ports_of, strict=True):
            grouped[namespace] += ports
        return grouped

    def tcp_counters(self) -> Counter[str]:
        """The kernel's counters, summed over the hosts: TCPTimeouts, RetransSegs and so on."""
        totals = Counter[str]()
        for gpu in range(self.fabric.gpus):
            with self.inside(gpu):
                tables = [Path("/proc/thread-self/net", name).read_text() for name in ("netstat", "snmp")]
            for table in tables:
                names, values = (line.split()[1:] for line in table.splitlines() if line.startswith("Tcp"))
                totals.update(dict(zip(names, map(int, values), strict=True)))
        return totals

    def _end(self, port: int) -> str:
        # A bridge's ports keep their own addresses, so that the kernel beneath it ignores their frames.
        namespace = self._namespaces[self.fabric.ports[port].node]
        mac = None if namespace == SANDBOX else self.mac(port)
        return links.veth_end(self.fabric, port, self.model.framing.mtu, namespace, mac)

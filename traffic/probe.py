"""Sends one real packet and reports the ports at which it was seen."""

import logging
import os
import select
import socket
import time
from contextlib import ExitStack
from typing import NamedTuple

from testbed.addresses import address
from testbed.emulation.hosts import MAC
from testbed.emulation.lab import Lab
from testbed.emulation.namespaces import inside
from testbed.fabric import peer
from testbed.routing import Route

logging.getLogger("scapy").setLevel(logging.ERROR)  # it warns on import that the lab has no default route
from scapy.layers.inet import ICMP, IP  # noqa: E402
from scapy.layers.l2 import Ether  # noqa: E402

_ETH_P_ALL = 3
_ECHO_REPLY = 0  # which no host answers


class Trace(NamedTuple):
    ports: tuple[int, ...]  # those that the packet left by, in order; a flood would show as extra ones
    delivered: bool


def trace(lab: Lab, route: Route, timeout_s: float = 3.0) -> Trace:
    """Address a packet as a queue pair on `route` would. The switches alone decide where it goes."""
    fabric = lab.fabric
    src, dst = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
    marker = os.urandom(16)
    packet = (
        Ether(src=MAC, dst=MAC)
        / IP(
            src=address(src, route.exit_port(fabric), route.lane),
            dst=address(dst, route.entry_port(fabric), route.lane),
        )
        / ICMP(type=_ECHO_REPLY)
        / marker
    )
    port_named = {fabric.port_name(port): port for port in range(len(fabric.ports))}
    sightings: list[tuple[int, int]] = []  # (time to live, the port that sent it)
    with ExitStack() as stack:
        sniffers = {}
        poller = select.poll()
        for pid, ports in lab.ports_by_namespace().items():
            node = fabric.ports[ports[0]].node
            if node in (src, dst) or node >= fabric.gpus:
                with inside(pid):
                    sniffer = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_ETH_P_ALL))
                sniffers[sniffer.fileno()] = stack.enter_context(sniffer)
                poller.register(sniffer, select.POLLIN)
                if node == src:
                    source = sniffer
        try:
            source.sendto(bytes(packet), (fabric.port_name(route.ports[0]), 0))
        except OSError:  # the port is down
            return Trace((), delivered=False)

        delivered, deadline = False, time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            ready = poller.poll(0 if delivered else 50)
            if delivered and not ready:
                break
            for descriptor, _ in ready:
                frame, (interface, _, kind, *_) = sniffers[descriptor].recvfrom(256)
                if marker in frame and kind != socket.PACKET_OUTGOING and interface in port_named:
                    port = peer(port_named[interface])
                    sightings.append((Ether(frame)[IP].ttl, port))
                    delivered |= fabric.far_node(port) == dst
    return Trace(tuple(port for _, port in sorted(sightings, reverse=True)), delivered)

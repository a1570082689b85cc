"""Sends one real packet and reports the ports at which it was seen."""

import logging
import os
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from zcube.testbed.emulation.addresses import route_ends
from zcube.testbed.emulation.capture import sniffer
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.routing import Route

logging.getLogger("scapy").setLevel(logging.ERROR)  # scapy warns on import that there is no default route
from scapy.layers.inet import ICMP, IP  # noqa: E402
from scapy.layers.l2 import Ether  # noqa: E402

_ECHO_REPLY = 0  # probes use this ICMP type, because no host answers it
MAX_SIGHTINGS = 64  # a packet that is seen this often is in a loop
_COPIES_GONE_MS = 500  # copies of a flooded packet may outlive its delivery, and wait for a controller at each switch


class Trace(NamedTuple):
    ports: tuple[int, ...]  # the ports that the packet left by, in order; flooding adds extra ports
    delivered: bool


def trace(emulator: Emulator, route: Route, timeout_s: float = 3.0) -> Trace:
    """Sends a packet with the addresses of a queue pair on `route`. Only the switches' rules decide where it goes."""
    fabric = emulator.fabric
    src, dst = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
    source, destination = route_ends(fabric, route)
    marker = os.urandom(16)
    packet = (
        Ether(src=emulator.mac(route.ports[0]), dst=emulator.mac(peer(route.ports[-1])))
        / IP(src=source, dst=destination)
        / ICMP(type=_ECHO_REPLY)
        / marker
    )
    with ExitStack() as stack:
        sniffers = {}
        for ports in emulator.ports_by_namespace().values():
            if (node := fabric.ports[ports[0]].node) in (src, dst) or node >= fabric.gpus:
                with emulator.inside(node):
                    sniffers[node] = sniffer()
        stack.callback(_close_at_once, list(sniffers.values()))
        try:
            sniffers[src].sendto(bytes(packet), (fabric.port_name(route.ports[0]), 0))
        except OSError:  # the port is down
            return Trace((), delivered=False)
        return _follow(fabric, list(sniffers.values()), marker, (src, dst), time.monotonic() + timeout_s)


def _follow(
    fabric: Fabric, sniffers: list[socket.socket], marker: bytes, ends: tuple[int, int], deadline: float
) -> Trace:
    port_named = {fabric.port_name(port): port for port in range(len(fabric.ports))}
    by_descriptor, poller = {listener.fileno(): listener for listener in sniffers}, select.poll()
    for listener in sniffers:
        poller.register(listener, select.POLLIN)
    # Sightings are sorted by time to live, and then by other keys because a user's rules may not decrease it.
    sightings: list[tuple[int, bool, int, int]] = []
    delivered = False
    while time.monotonic() < deadline and len(sightings) < MAX_SIGHTINGS:
        copied = len({fabric.ports[port].node for *_, port in sightings}) < len(sightings)
        ready = poller.poll(_COPIES_GONE_MS if copied else 0 if delivered else 50)
        if delivered and not ready:
            break
        for descriptor, _ in ready:
            frame, (interface, _, kind, *_) = by_descriptor[descriptor].recvfrom(256)
            if marker not in frame or (port := port_named.get(interface)) is None:
                continue
            if kind != socket.PACKET_OUTGOING:
                port = peer(port)
            elif fabric.tier(port) != "last-hop" or fabric.far_node(port) in ends:
                continue  # it will be seen as it arrives
            delivered |= fabric.far_node(port) == ends[1]
            sightings.append((-Ether(frame)[IP].ttl, fabric.tier(port) == "last-hop", len(sightings), port))
    return Trace(tuple(sighting[-1] for sighting in sorted(sightings)), delivered)


def _close_at_once(sniffers: list[socket.socket]) -> None:
    """Closes the sockets in parallel, because each close waits about 15 ms in the kernel."""
    with ThreadPoolExecutor(len(sniffers)) as pool:
        pool.map(socket.socket.close, sniffers)

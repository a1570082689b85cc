"""Cuts, restores and slows the cables of an emulated fabric while it runs."""

import struct

from zcube.testbed.emulation import hosts, netlink
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import BURST_S
from zcube.testbed.emulation.namespaces import inside
from zcube.testbed.emulation.processes import batch
from zcube.testbed.model.fabric import cable_of

_SHAPER = 0x1_0001  # class 1:1
_TCA_HTB_PARMS, _TCA_HTB_RATE64, _TCA_HTB_CEIL64 = 1, 6, 7


def set_rate(emulator: Emulator, port: int, rate_bps: float) -> None:
    """Change a port's rate. The frame that is being sent still finishes at the old rate."""
    bytes_per_s = max(1, round(emulator.model.wire_bps(rate_bps) / 8))
    burst = round(BURST_S * netlink.TICKS_PER_S)
    parameters = 2 * netlink.rate_spec(bytes_per_s) + struct.pack("=III8x", burst, burst, emulator.model.framing.mtu)
    options = netlink.attribute(_TCA_HTB_PARMS, parameters)
    for kind in (_TCA_HTB_RATE64, _TCA_HTB_CEIL64):
        options += netlink.attribute(kind, struct.pack("=Q", bytes_per_s))
    with emulator.inside(emulator.fabric.ports[port].node), netlink.route_socket() as link:
        netlink.change(link, netlink.CHANGE_CLASS, port, _SHAPER, b"htb", options)


def set_down(emulator: Emulator, before: frozenset[int], down: frozenset[int]) -> None:
    """Change which cables are down, and wait for the switches' new rules. A NIC's end only loses its carrier."""
    fabric, changed = emulator.fabric, before ^ down

    def commands(port: int) -> list[str]:
        name = fabric.port_name(port)
        if cable_of(port) not in changed or fabric.tier(port) == "nic":
            return []
        if cable_of(port) in down:
            return [f"link set {name} down"]
        return hosts.port_up(name) if emulator.switch_namespaces else [f"link set {name} up"]

    emulator.control.expect(before | down)
    for namespace, ports in emulator.ports_by_namespace().items():
        if lines := [line for port in ports for line in commands(port)]:
            with inside(namespace):
                batch("ip", lines)
    emulator.control.settle(down)

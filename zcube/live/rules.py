"""Reads a switch's rules from the switch itself, and describes them in words."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import Any

from zcube.testbed.emulation.addresses import decode, masked_match
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.ovs import forget_cached_flows
from zcube.testbed.emulation.processes import run
from zcube.testbed.model.routing import DETOUR, Rule


def read_rules(emulator: Emulator, switch: int) -> list[dict[str, Any]]:
    """Returns a switch's rules, the highest priority first. Kernel routes have no packet count."""
    fabric = emulator.fabric
    peers = {fabric.ports[port].number: fabric.names[fabric.far_node(port)] for port in fabric.ports_of[switch]}

    def action(text: str) -> str:
        out = re.fullmatch(r"output:(\d+)", text)
        return f"out of port {out[1]}, to {peers.get(int(out[1]), 'nothing')}" if out else text

    return [
        {
            "priority": priority,
            "match": ", ".join(_condition(emulator, field) for field in fields if field != "ip") or "anything",
            "action": "; ".join(action(text) for text in actions if text != "dec_ttl"),
            "packets": packets,
        }
        for priority, fields, actions, packets in sorted(_raw_rules(emulator, switch), key=lambda rule: -rule[0])
    ]


def _raw_rules(emulator: Emulator, switch: int) -> Iterator[tuple[int, list[str], list[str], int | None]]:
    """Yields the priority, match fields, actions and packet count of each rule."""
    if emulator.switch_namespaces:
        with emulator.inside(switch):
            routes = run("ip", "route", "show")
        for found in re.finditer(r"^(?:blackhole )?([\d.]+(?:/(\d+))?)(?:.*-eth(\d+))?", routes, re.MULTILINE):
            yield int(found[2] or 32), [f"nw_dst={found[1]}"], [f"output:{found[3]}" if found[3] else "drop"], None
        return
    forget_cached_flows()  # this brings the packet counters up to date
    flows = run("ovs-ofctl", "-O", "OpenFlow13", "--no-names", "dump-flows", emulator.fabric.names[switch])
    for found in re.finditer(r"table=(\d+), n_packets=(\d+),.*? ?(\S*) actions=(.*)", flows):
        fields = [field for field in found[3].split(",") if field and not field.startswith(("priority", "n_bytes"))]
        priority = re.search(r"priority=(\d+)", found[3])
        table = [] if found[1] == "0" else [f"in table {found[1]}"]
        yield int(priority[1]) if priority else 32768, table + fields, found[4].split(","), int(found[2])


def _condition(emulator: Emulator, field: str) -> str:
    """Describes a match field in words if it is a destination in the emulator's address scheme.

    Any other field is returned unchanged.
    """
    if not (found := re.fullmatch(r"nw_dst=([\d.]+)(?:/([\d.]+))?", field)):
        return field
    if by_gpu := emulator.fabric.nic_addresses:
        owner = None if found[2] else next((gpu for gpu, own in enumerate(by_gpu) if found[1] in own), None)
        return field if owner is None else f"to g{owner} port {by_gpu[owner].index(found[1])}"
    mask = found[2] or "32"
    mask = mask if "." in mask else str(IPv4Address(-1 << 32 - int(mask) & 0xFFFF_FFFF))
    gpu, nic_port, lane = decode(IPv4Address(found[1]).packed)
    for rule in (Rule(g, p, k, 0) for g in (gpu, None) for p in (nic_port, None) for k in (lane, None)):
        is_lane_route = rule[:3] == (None, nic_port, lane) and (gpu, mask) == (-1, "255.255.0.0")
        if is_lane_route or (masked_match(rule) == (found[1], mask) and gpu < emulator.fabric.gpus):
            words = ["to any GPU" if rule.gpu is None else f"to {emulator.fabric.names[gpu]}"]
            if rule.nic_port is not None:
                words.append(f"port {nic_port}")
            if rule.lane is not None:
                words.append("by a detour" if lane == DETOUR else f"in lane {lane}")
            return " ".join(words)
    return field

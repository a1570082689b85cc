"""A switch's rules, read back from the switch itself and put into words."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import Any

from zcube.testbed.emulation.addresses import decode, masked_match
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.processes import run
from zcube.testbed.model.routing import DETOUR, Rule


def read_rules(emulator: Emulator, switch: int) -> list[dict[str, Any]]:
    """The strongest first. The kernel counts no packets for a route."""
    fabric = emulator.fabric
    peers = {fabric.ports[port].number: fabric.names[fabric.far_node(port)] for port in fabric.ports_of[switch]}

    def action(text: str) -> str:
        out = re.fullmatch(r"output:(\d+)", text)
        return f"out of port {out[1]}, to {peers.get(int(out[1]), 'nothing')}" if out else text

    return [
        {
            "priority": priority,
            "match": ", ".join(_condition(emulator, field) for field in fields if field != "ip") or "anything",
            "action": "; ".join(action(own) for own in actions if own != "dec_ttl"),
            "packets": packets,
        }
        for priority, fields, actions, packets in sorted(_listed(emulator, switch), key=lambda rule: -rule[0])
    ]


def _listed(emulator: Emulator, switch: int) -> Iterator[tuple[int, list[str], list[str], int | None]]:
    if emulator.switch_namespaces:
        with emulator.inside(switch):
            routes = run("ip", "route", "show")
        for found in re.finditer(r"^(?:blackhole )?([\d.]+(?:/(\d+))?)(?:.*-eth(\d+))?", routes, re.MULTILINE):
            yield int(found[2] or 32), [f"nw_dst={found[1]}"], [f"output:{found[3]}" if found[3] else "drop"], None
        return
    run("ovs-appctl", "revalidator/purge")  # which brings the counters up to date
    flows = run("ovs-ofctl", "-O", "OpenFlow13", "--no-names", "dump-flows", emulator.fabric.names[switch])
    for found in re.finditer(r"table=(\d+), n_packets=(\d+),.*? ?(\S*) actions=(.*)", flows):
        fields = [field for field in found[3].split(",") if field and not field.startswith(("priority", "n_bytes"))]
        priority = re.search(r"priority=(\d+)", found[3])
        table = [f"in table {found[1]}"] * (found[1] != "0")
        yield int(priority[1]) if priority else 32768, table + fields, found[4].split(","), int(found[2])


def _condition(emulator: Emulator, field: str) -> str:
    """A destination that is one of the emulator's own patterns is spelled out; any other field stays as it is."""
    if not (found := re.fullmatch(r"nw_dst=([\d.]+)(?:/([\d.]+))?", field)):
        return field
    mask = found[2] or "32"
    mask = mask if "." in mask else str(IPv4Address(-1 << 32 - int(mask) & 0xFFFF_FFFF))
    gpu, nic_port, lane = decode(IPv4Address(found[1]).packed)
    for rule in (Rule(g, p, k, 0) for g in (gpu, None) for p in (nic_port, None) for k in (lane, None)):
        a_lanes_route = rule[:3] == (None, nic_port, lane) and (gpu, mask) == (-1, "255.255.0.0")
        if a_lanes_route or (masked_match(rule) == (found[1], mask) and gpu < emulator.fabric.gpus):
            words = ["to any GPU" if rule.gpu is None else f"to g{gpu}"]
            words += [f"port {nic_port}"] * (rule.nic_port is not None)
            words += ["by a detour" if lane == DETOUR else f"in lane {lane}"] * (rule.lane is not None)
            return " ".join(words)
    return field

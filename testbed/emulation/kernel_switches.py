"""Switches made of the kernel's own forwarding: a namespace each, with the rules as routes."""

from collections.abc import Iterator

from testbed.addresses import LANE_PREFIX_LENGTH, address, network
from testbed.emulation import hosts
from testbed.emulation.lab import Lab
from testbed.emulation.namespaces import set_sysctls
from testbed.emulation.processes import batch
from testbed.routing import Rule


def start(lab: Lab) -> None:
    fabric, forwarding = lab.fabric, lab.forwarding
    lab.datapath = "kernel"
    for switch in fabric.switch_nodes:
        names = {fabric.ports[port].number: fabric.port_name(port) for port in fabric.ports_of[switch]}
        lines = ["link set lo up"]
        lines += [line for name in names.values() for line in hosts.port_up(name)]
        lines += [
            f"route add {prefix} {hosts.via(names[rule.out_port])}"
            for rule in forwarding.rules[switch]
            for prefix in prefixes(rule, len(fabric.ports_of[0]), forwarding.lanes)
        ]
        with lab.inside(switch):
            set_sysctls({"ipv4/ip_forward": 1, "ipv4/conf/all/send_redirects": 0})
            batch("ip", lines)


def prefixes(rule: Rule, nic_ports: int, lanes: int) -> Iterator[str]:
    """A rule as prefixes. Routes cannot skip bits, so each NIC port or lane left open is spelled out."""
    for nic_port in range(nic_ports) if rule.nic_port is None else [rule.nic_port]:
        for lane in range(lanes) if rule.lane is None else [rule.lane]:
            if rule.gpu is None:
                yield f"{network(nic_port, lane)}/{LANE_PREFIX_LENGTH}"
            else:
                yield f"{address(rule.gpu, nic_port, lane)}/32"

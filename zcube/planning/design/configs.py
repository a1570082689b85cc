"""Each device's configuration: FRR for a switch, and a script of iproute2 commands for a GPU's NIC."""

from collections import defaultdict
from collections.abc import Iterator

from zcube.planning.design.addressing import Addresses
from zcube.testbed.formats.listing import end_of, interface
from zcube.testbed.model.fabric import Fabric, peer

_FIRST_TABLE = 1000


def configs(fabric: Fabric, addresses: Addresses) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each configuration file."""
    for gpu in range(fabric.gpus):
        yield f"{fabric.own_name(gpu)}.sh", "\n".join([*_host(fabric, addresses, gpu), ""])
    for switch in fabric.switch_nodes:
        yield f"{fabric.own_name(switch)}.conf", "\n".join([*_switch(fabric, addresses, switch), ""])


def _host(fabric: Fabric, addresses: Addresses, gpu: int) -> Iterator[str]:
    """Yields the lines of one GPU's script.

    Each rank uses different routing tables, so that the scripts of all a server's GPUs can run on one host.
    """
    yield "#!/bin/sh"
    yield f"# {fabric.own_name(gpu)}: a packet leaves by the port that its source address belongs to. Safe to repeat."
    yield "set -e"
    ports = fabric.ports_of[gpu]
    for number, port in enumerate(ports):
        name, near, far = interface(end_of(fabric, port)), addresses.of_port[port], addresses.of_port[peer(port)]
        table = _FIRST_TABLE + gpu % fabric.gpus_per_server * len(ports) + number
        yield f"\n# to {end_of(fabric, peer(port))}"
        yield f"ip link set dev {name} up"
        yield f"ip address replace {near}/31 dev {name}"
        yield f"echo 2 >/proc/sys/net/ipv4/conf/{name}/rp_filter"
        yield f"ip route replace {addresses.prefix} via {far} dev {name} src {near} table {table}"
        yield f"ip route replace {addresses.prefix} via {far} dev {name} src {near} metric {table}"
        yield f"ip rule delete priority {table} 2>/dev/null || true"
        yield f"ip rule add priority {table} from {near} table {table}"


def _switch(fabric: Fabric, addresses: Addresses, switch: int) -> Iterator[str]:
    yield "frr defaults datacenter"
    yield f"hostname {fabric.own_name(switch)}"
    yield "ip forwarding"
    yield f"!\ninterface lo\n ip address {addresses.loopbacks[switch]}/32\nexit"
    neighbours: dict[int, list[int]] = defaultdict(list)
    for port in fabric.ports_of[switch]:
        yield f"!\ninterface {interface(end_of(fabric, port))}\n description {end_of(fabric, peer(port))}"
        yield f" ip address {addresses.of_port[port]}/31\n no shutdown\nexit"
        if fabric.tier(port) == "fabric":
            neighbours[fabric.far_node(port)].append(port)
    if block := addresses.blocks.get(switch):
        yield f"!\nip route {block} blackhole"
    for far, ports in neighbours.items():
        if len(parts := addresses.parts.get(far, [])) > 1:
            yield f"! Each cable to {fabric.own_name(far)} has its own GPUs. If it fails, BGP's wider route takes over."
            for part, port in zip(parts, ports, strict=True):
                yield f"ip route {part} {addresses.of_port[peer(port)]} {interface(end_of(fabric, port))}"
    yield f"!\nrouter bgp {addresses.asns[switch]}\n bgp router-id {addresses.loopbacks[switch]}"
    yield " bgp bestpath as-path multipath-relax"
    for far, ports in neighbours.items():
        yield from (f" neighbor {addresses.of_port[peer(port)]} remote-as {addresses.asns[far]}" for port in ports)
    yield f" address-family ipv4 unicast\n  network {addresses.loopbacks[switch]}/32"
    if block:
        yield f"  network {block}"
    yield " exit-address-family\nexit"

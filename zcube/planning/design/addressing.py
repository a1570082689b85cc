"""The address plan: a /31 for each cable, a loopback for each switch, and one block for the GPUs of each leaf.

A leaf announces its block, not the address of each GPU.
"""

from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network

from zcube.testbed.errors import InputError
from zcube.testbed.model.fabric import Fabric, Routing, peer
from zcube.testbed.model.routing import fixed_cable

DEFAULT_PREFIX = "10.0.0.0/8"
_FIRST_ASN = 4_200_000_000  # the first 32-bit AS number for private use
_UNUSABLE = tuple(map(IPv4Network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")))


@dataclass
class Addresses:
    prefix: IPv4Network
    used: range  # the addresses in use, as integers
    of_port: dict[int, IPv4Address] = field(default_factory=dict)
    # For each leaf, the block that holds its GPUs' addresses.
    blocks: dict[int, IPv4Network] = field(default_factory=dict)
    parts: dict[int, list[IPv4Network]] = field(default_factory=dict)  # each leaf's block, split by parallel cable
    loopbacks: dict[int, IPv4Address] = field(default_factory=dict)
    asns: dict[int, int] = field(default_factory=dict)


def parse_prefix(text: str) -> IPv4Network:
    try:
        prefix = IPv4Network(text.strip())
    except ValueError as error:
        raise InputError(f"--prefix {text:.60}: {error!s:.80}; give an IPv4 network, like 10.8.0.0/14") from error
    if clash := next((unusable for unusable in _UNUSABLE if prefix.overlaps(unusable)), None):
        raise InputError(f"--prefix {prefix} overlaps {clash}, which cannot be routed; give another")
    return prefix


def assign(fabric: Fabric, prefix: IPv4Network, avoid: range = range(0)) -> Addresses:
    """Assigns addresses from the start of the prefix, or after the range `avoid` if they would overlap it."""
    groups = {leaf: _gpu_ports_by_cable(fabric, leaf) for leaf in fabric.leaves}
    part_size = _power_of_two(2 * max(len(group) for leaf_groups in groups.values() for group in leaf_groups))
    block_size = part_size * _power_of_two(max(map(len, groups.values())))
    switch_cables = [port for port in fabric.cabled_ports if fabric.tier(port) == "fabric"]
    needed = block_size * len(groups) + 2 * len(switch_cables) + len(fabric.switches)
    free = int(prefix.network_address)
    if avoid.start < free + needed and free < avoid.stop:
        free = -(-avoid.stop // block_size) * block_size
    used = range(free, free + needed)
    if (needed := used.stop - int(prefix.network_address)) > prefix.num_addresses:
        with_old = ", together with the old fabric" if needed > len(used) else ""
        raise InputError(
            f"the prefix {prefix} is too small: it has {prefix.num_addresses:,} addresses, and this fabric needs "
            f"{needed:,}{with_old}; give a /{_prefix_length(_power_of_two(needed))} or larger"
        )
    plan = Addresses(prefix, used)

    def assign_cables(first: int, ports: list[int]) -> None:
        for index, port in enumerate(ports):
            plan.of_port[port], plan.of_port[peer(port)] = (IPv4Address(first + 2 * index + end) for end in (0, 1))

    for leaf, leaf_groups in groups.items():
        plan.blocks[leaf] = IPv4Network((free, _prefix_length(block_size)))
        plan.parts[leaf] = [
            IPv4Network((free + index * part_size, _prefix_length(part_size))) for index in range(len(leaf_groups))
        ]
        for index, group in enumerate(leaf_groups):
            assign_cables(free + index * part_size, group)
        free += block_size
    assign_cables(free, switch_cables)
    # As in RFC 7938, the top tier shares one AS number, so that no path goes down to a leaf and up again.
    top = set(fabric.tiers[-1] if len(fabric.tiers) > 1 and not fabric.users_wiring else ())
    for index, switch in enumerate(fabric.switch_nodes):
        plan.loopbacks[switch] = IPv4Address(free + 2 * len(switch_cables) + index)
        plan.asns[switch] = _FIRST_ASN + (0 if switch in top else index + 1)
    return plan


def _gpu_ports_by_cable(fabric: Fabric, leaf: int) -> list[list[int]]:
    """Returns a leaf's ports to GPUs, grouped by which of a ZCube's parallel cables carries their traffic."""
    ports = fabric.ports_of[leaf]
    parallel = 1
    if fabric.routing is Routing.TWO_SWITCH:
        parallel = sum(fabric.far_node(port) == fabric.far_node(ports[-1]) for port in ports)
    groups: list[list[int]] = [[] for _ in range(parallel)]
    for port in ports:
        if fabric.tier(port) == "last-hop":
            groups[fixed_cable(fabric, range(parallel), port)].append(port)
    return groups


def _power_of_two(least: int) -> int:
    """Returns the smallest power of two that is at least `least`."""
    return 1 << (least - 1).bit_length()


def _prefix_length(size: int) -> int:
    return 33 - size.bit_length()

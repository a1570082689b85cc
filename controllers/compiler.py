"""Turns a policy's routes into rules, as plain data that any kind of switch can be given."""

from collections import defaultdict

from controllers.policy import Policy
from testbed.routing import Forwarding, Rule

Exits = dict[tuple[int, int], int]  # (receiving NIC port, lane) -> switch port number


def compile_rules(policy: Policy) -> Forwarding:
    fabric = policy.fabric
    rules: dict[int, list[Rule]] = {switch: [] for switch in fabric.switch_nodes}
    lanes = 1
    for gpu in range(fabric.gpus):
        for switch, exits in _exits_towards(policy, gpu).items():
            rules[switch] += _rules_for_gpu(gpu, exits, attached=switch in map(fabric.far_node, fabric.ports_of[gpu]))
            lanes = max(lanes, 1 + max(lane for _, lane in exits))
    routes = policy.candidates(0, fabric.gpus - 1)
    default_exits = {route.entry_port(fabric): route.exit_port(fabric) for route in reversed(routes)}
    return Forwarding({switch: _merge_lanes(table) for switch, table in rules.items()}, lanes, default_exits)


def _exits_towards(policy: Policy, gpu: int) -> dict[int, Exits]:
    fabric = policy.fabric
    exits: dict[int, Exits] = defaultdict(dict)
    for leaf in fabric.leaves:
        for index in range(policy.ways(leaf, gpu)):
            route = policy.way(leaf, gpu, index)
            tag = (route.entry_port(fabric), route.lane)
            for port in route.ports:
                switch, number, _ = fabric.ports[port]
                if exits[switch].setdefault(tag, number) != number:
                    raise ValueError(f"{policy.name} sends one address of g{gpu} two ways at {fabric.names[switch]}")
    return exits


def _rules_for_gpu(gpu: int, exits: Exits, attached: bool) -> list[Rule]:
    """Match on the NIC port or the lane only where it decides the way out."""
    if not attached and len(set(exits.values())) == 1:
        return [Rule(gpu, None, None, next(iter(exits.values())))]
    by_nic_port = {nic_port: out for (nic_port, _), out in exits.items()}
    if all(by_nic_port[nic_port] == out for (nic_port, _), out in exits.items()):
        return [Rule(gpu, nic_port, None, out) for nic_port, out in by_nic_port.items()]
    by_lane = {lane: out for (_, lane), out in exits.items()}
    if all(by_lane[lane] == out for (_, lane), out in exits.items()):
        return [Rule(gpu, None, lane, out) for lane, out in by_lane.items()]
    return [Rule(gpu, nic_port, lane, out) for (nic_port, lane), out in exits.items()]


def _merge_lanes(rules: list[Rule]) -> list[Rule]:
    """Where a lane leaves by one port whatever the GPU, as on a fat-tree's leaf, one rule does for all."""
    outs: dict[int, set[int]] = defaultdict(set)
    for rule in rules:
        if rule.lane is not None:
            outs[rule.lane].add(rule.out_port)
    merged = {lane: Rule(None, None, lane, min(ports)) for lane, ports in outs.items() if len(ports) == 1}
    return [rule for rule in rules if rule.lane not in merged] + list(merged.values())

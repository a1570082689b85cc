"""Turns a policy's routes into rules, as plain data that any kind of switch can be given."""

from collections import defaultdict
from collections.abc import Hashable
from operator import attrgetter

from zcube.controllers.policies.paths.base import Paths
from zcube.controllers.policies.paths.detours import Detours
from zcube.testbed.model.fabric import Fabric, cable_of, peer
from zcube.testbed.model.routing import DETOUR, DROP, Forwarding, Rule, Rules

Exits = dict[tuple[int, int], int]  # (receiving NIC port, lane) -> switch port number
_Shared = tuple[list[int], list[Rule]]  # GPUs, and the rules that each of them gets but for their `gpu`


def compile_rules(paths: Paths) -> Forwarding:
    """The rules of every switch, and the hosts' defaults, while all cables are up."""
    fabric = paths.fabric
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for gpu in range(fabric.gpus):
        groups[paths.destination_group(gpu)].append(gpu)
    tables: dict[int, list[_Shared]] = {switch: [] for switch in fabric.switch_nodes}
    lanes = 1
    for gpus in groups.values():
        for switch, exits in _exits_towards(paths, gpus[0]).items():
            tables[switch] += _rules_for_group(fabric, switch, gpus, exits)
            lanes = max(lanes, 1 + max(lane for _, lane in exits))
    routes = paths.between(0, fabric.gpus - 1)
    default_exits = {0: 0} | {route.entry_port(fabric): route.exit_port(fabric) for route in reversed(routes)}
    return Forwarding({switch: _merge_lanes(table) for switch, table in tables.items()}, lanes, default_exits)


def rules_without(fabric: Fabric, planned: Forwarding, down: frozenset[int]) -> Rules:
    """Each switch's rules while some cables are down.

    A rule that leads to a dead port drops instead. If it were removed, a wider rule could send the frame back.
    """
    rules = {
        switch: [
            rule._replace(out_port=DROP) if cable_of(fabric.ports_of[switch][rule.out_port - 1]) in down else rule
            for rule in table
        ]
        for switch, table in planned.rules.items()
    }
    if down:
        detours = Detours(fabric, down)
        for gpu in range(fabric.gpus):
            for nic_port, port in enumerate(fabric.ports_of[gpu]):
                for switch, out in detours.exits(peer(port)).items():
                    rules[switch].append(Rule(gpu, nic_port, DETOUR, fabric.ports[out].number))
    return rules


def _exits_towards(paths: Paths, gpu: int) -> dict[int, Exits]:
    fabric = paths.fabric
    exits: dict[int, Exits] = defaultdict(dict)
    for leaf in fabric.leaves:
        for index in range(paths.ways(leaf, gpu)):
            route = paths.way(leaf, gpu, index)
            tag = (route.entry_port(fabric), route.lane)
            for port in route.ports:
                switch, number, _ = fabric.ports[port]
                if exits[switch].setdefault(tag, number) != number:
                    raise ValueError(f"one address of g{gpu} is sent two ways at {fabric.names[switch]}")
    return exits


def _rules_for_group(fabric: Fabric, switch: int, gpus: list[int], exits: Exits) -> list[_Shared]:
    """One switch's rules for a group of GPUs. `exits` are those towards the first of them."""

    def last_hops(gpu: int) -> list[int]:
        return [fabric.ports[peer(port)].number for port in fabric.ports_of[gpu] if fabric.far_node(port) == switch]

    if not (first_hops := last_hops(gpus[0])):
        return [(gpus, _rules_for_gpu(gpus[0], exits, attached=False))]
    found = []
    for gpu in gpus:
        renumbered = dict(zip(first_hops, last_hops(gpu), strict=True))
        gpu_exits = {tag: renumbered.get(out, out) for tag, out in exits.items()}
        found.append(([gpu], _rules_for_gpu(gpu, gpu_exits, attached=True)))
    return found


def _rules_for_gpu(gpu: int, exits: Exits, attached: bool) -> list[Rule]:
    """One switch's rules for one GPU. They match the NIC port or the lane only where that decides the output port."""
    if not attached and len(set(exits.values())) == 1:
        return [Rule(gpu, None, None, next(iter(exits.values())))]
    by_nic_port = {nic_port: out for (nic_port, _), out in exits.items()}
    if all(by_nic_port[nic_port] == out for (nic_port, _), out in exits.items()):
        return [Rule(gpu, nic_port, None, out) for nic_port, out in by_nic_port.items()]
    by_lane = {lane: out for (_, lane), out in exits.items()}
    if all(by_lane[lane] == out for (_, lane), out in exits.items()):
        return [Rule(gpu, None, lane, out) for lane, out in by_lane.items()]
    return [Rule(gpu, nic_port, lane, out) for (nic_port, lane), out in exits.items()]


def _merge_lanes(table: list[_Shared]) -> list[Rule]:
    """Merge a lane's rules into one if they use the same output port for every GPU, as on a fat-tree's leaf."""
    outs: dict[int, set[int]] = defaultdict(set)
    for rule in (rule for _, rules in table for rule in rules):
        if rule.lane is not None:
            outs[rule.lane].add(rule.out_port)
    merged = {lane: Rule(None, None, lane, min(ports)) for lane, ports in outs.items() if len(ports) == 1}
    kept = [Rule(gpu, *rule[1:]) for gpus, rules in table for rule in rules if rule.lane not in merged for gpu in gpus]
    return sorted(kept, key=attrgetter("gpu")) + list(merged.values())

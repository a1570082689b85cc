"""Switches' tables as plain data, and frames that walk them."""

from ipaddress import IPv4Address, IPv4Network

from hypothesis import strategies as st

from zcube.controllers.policies.registry import make_policy
from zcube.testbed.emulation.addresses import address, masked_match
from zcube.testbed.emulation.kernel_switches import prefixes
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.fabric import cable_of
from zcube.testbed.model.routing import DROP

zcubes = st.builds(
    lambda k, m, cables: f"zcube,gpus={k * m},per_switch={k},cables={cables}",
    st.integers(2, 5),
    st.integers(1, 4),
    st.integers(1, 3),
)
rofts = st.builds(
    "roft,gpus={},gpus_per_server=2,per_leaf={},rails={},nic_ports={},oversubscription={}".format,
    st.sampled_from([2, 6, 8, 16]),
    st.sampled_from([2, 4, 8]),
    st.sampled_from([1, 2]),
    st.sampled_from([1, 2]),
    st.sampled_from([1, 2]),
)
OTHERS = [
    "zcube,gpus=8,per_switch=4,planes=2",
    "zcube,gpus=4,per_switch=2,planes=3",
    "zcube,gpus=8,levels=3",
    "zcube,gpus=14,switch=1.6T",
    "roft,gpus=16,switch=1.6T,tiers=3",
    "clos,gpus=12,per_leaf=4",
    "rail-only,gpus=8,per_leaf=2",
    "hpn,gpus=8,per_leaf=2",
]
GRIDS = ["torus,dims=4x3", "torus,dims=2x2x2", "full-mesh,dims=3x2x2", "scale-up,gpus=6,per_leaf=3"]
others = st.sampled_from(OTHERS).map("{},gpus_per_server=2".format)
specs = zcubes.map("{},gpus_per_server=2".format) | rofts | others


def policy_for(spec, name=None):
    return make_policy(build_fabric(spec), name)


zcube_policies = st.builds(policy_for, zcubes, st.sampled_from(["two-path", "shortest", "ecmp"]))
policies = zcube_policies | st.builds(policy_for, rofts | others | st.sampled_from(GRIDS))


def openflow_table(rules, *_):
    return [(rule.priority, *(int(IPv4Address(part)) for part in masked_match(rule)), rule.out_port) for rule in rules]


def route_table(rules, nic_ports, lanes):
    networks = [(IPv4Network(prefix), rule.out_port) for rule in rules for prefix in prefixes(rule, nic_ports, lanes)]
    return [(net.prefixlen, int(net.network_address), int(net.netmask), out) for net, out in networks]


def walk(fabric, tables, first_port, destination):
    """Forward as switches would, by the best match on the address alone, until the frame arrives or is dropped."""
    ports, bits = [first_port], int(IPv4Address(destination))
    while (node := fabric.far_node(ports[-1])) >= fabric.gpus:
        matches = sorted((rank, out) for rank, value, mask, out in tables[node] if bits & mask == value)
        assert len(matches) == len({rank for rank, _ in matches}), "two rules of one priority overlap"
        if not matches or matches[-1][1] == DROP:
            break
        assert fabric.ports_of[node][matches[-1][1] - 1] not in ports, "a loop"
        ports.append(fabric.ports_of[node][matches[-1][1] - 1])
    return tuple(ports)


def assert_carried(policy, tables, src, dst, route):
    """The payload follows the route, the acknowledgements get back, and neither meets a dead cable."""
    fabric = policy.fabric
    src = fabric.sender(src, dst)
    entry, out = route.entry_port(fabric), route.exit_port(fabric)
    assert walk(fabric, tables, route.ports[0], address(dst, entry, route.lane)) == route.ports
    acknowledgement = walk(fabric, tables, fabric.ports_of[dst][entry], address(src, out, route.lane))
    assert fabric.far_node(acknowledgement[-1]) == src
    assert policy.down.isdisjoint(map(cable_of, route.ports + acknowledgement))

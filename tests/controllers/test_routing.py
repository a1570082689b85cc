from collections import Counter
from ipaddress import IPv4Address, IPv4Network
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers.compiler import compile_rules
from controllers.policies import default_policy
from testbed.addresses import address, masked_match
from testbed.emulation.kernel_switches import prefixes
from testbed.fabrics import build_fabric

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


def policy_for(spec):
    return default_policy(build_fabric(spec))


def openflow_table(rules, *_):
    return [(rule.priority, *(int(IPv4Address(part)) for part in masked_match(rule)), rule.out_port) for rule in rules]


def route_table(rules, nic_ports, lanes):
    networks = [(IPv4Network(prefix), rule.out_port) for rule in rules for prefix in prefixes(rule, nic_ports, lanes)]
    return [(net.prefixlen, int(net.network_address), int(net.netmask), out) for net, out in networks]


def walk(fabric, tables, first_port, destination):
    """Forward as switches would, by the best match on the address alone."""
    ports, bits = [first_port], int(IPv4Address(destination))
    while (node := fabric.far_node(ports[-1])) >= fabric.gpus:
        matches = sorted((rank, out) for rank, value, mask, out in tables[node] if bits & mask == value)
        assert len(matches) == len({rank for rank, _ in matches}), "two rules of one priority overlap"
        ports.append(fabric.ports_of[node][matches[-1][1] - 1])
        assert len(ports) <= 4
    return tuple(ports)


@pytest.mark.parametrize("table", [openflow_table, route_table])
@settings(max_examples=40)
@given(spec=zcubes | rofts)
def test_rules_carry_every_candidate_along_its_own_path(table, spec):
    policy = policy_for(spec)
    fabric, forwarding = policy.fabric, compile_rules(policy)
    tables = {node: table(rules, len(fabric.ports_of[0]), forwarding.lanes) for node, rules in forwarding.rules.items()}
    for src, dst in permutations(range(fabric.gpus), 2):
        for route in policy.candidates(src, dst):
            entry, out = route.entry_port(fabric), route.exit_port(fabric)
            assert walk(fabric, tables, route.ports[0], address(dst, entry, route.lane)) == route.ports
            acknowledgement = walk(fabric, tables, fabric.ports_of[dst][entry], address(src, out, route.lane))
            assert fabric.far_node(acknowledgement[-1]) == src


@given(st.integers(2, 8), st.integers(1, 8), st.data())
def test_zcube_has_two_paths_that_follow_the_formula_and_share_no_link(k, m, data):
    policy = policy_for(f"zcube,gpus={k * m},per_switch={k}")
    s, d = data.draw(st.lists(st.integers(0, k * m - 1), min_size=2, max_size=2, unique=True))
    first, second = policy.candidates(s, d)
    assert first.nodes(policy.fabric) == [f"g{s}", f"leaf{2 * (s % m) + 1}", f"leaf{2 * (d // k) + 2}", f"g{d}"]
    assert second.nodes(policy.fabric) == [f"g{s}", f"leaf{2 * (s // k) + 2}", f"leaf{2 * (d % m) + 1}", f"g{d}"]
    assert not set(first.ports) & set(second.ports)
    assert set(policy.choose(s, d, 2, "any")) == {first, second}


def test_parallel_cables_are_all_used_and_evenly():
    policy = policy_for("zcube,gpus=64,per_switch=16")
    uses = Counter(route.ports[1] for pair in permutations(range(64), 2) for route in policy.candidates(*pair))
    assert len(uses) == 4 * 4 * 2 * 2
    assert max(uses.values()) - min(uses.values()) <= 4


def test_ecmp_is_seeded_and_spreads_over_uplinks_and_the_receivers_ports():
    policy = policy_for("roft,gpus=32,per_leaf=4,nic_ports=2")
    choices = [policy.choose(0, 9, 2, f"1/{transfer}") for transfer in range(2000)]
    assert choices[:20] == [policy.choose(0, 9, 2, f"1/{transfer}") for transfer in range(20)]
    assert choices[:20] != [policy.choose(0, 9, 2, f"2/{transfer}") for transfer in range(20)]
    assert all(a.ports[0] != b.ports[0] for a, b in choices)
    uses = Counter(route for pair in choices for route in pair)
    assert set(uses) == set(policy.candidates(0, 9))
    assert all(count == pytest.approx(4000 / 16, rel=0.25) for count in uses.values())


@pytest.mark.parametrize("spec", ["zcube,gpus=128", "roft,gpus=128", "roft,gpus=128,per_leaf=16,nic_ports=2"])
def test_rules_grow_with_destinations_and_ports_and_not_with_pairs(spec):
    policy = policy_for(spec)
    for switch, rules in compile_rules(policy).rules.items():
        cables = Counter(map(policy.fabric.far_node, policy.fabric.ports_of[switch]))
        assert len(rules) <= 128 * max(cables.values()) + cables.total()

from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.controllers.tables import assert_carried, openflow_table, policies, policy_for, route_table
from zcube.controllers.compiler import compile_rules


@pytest.mark.parametrize("table", [openflow_table, route_table])
@settings(max_examples=40)
@given(policy=policies)
def test_rules_carry_every_candidate_along_its_own_path(table, policy):
    fabric, forwarding = policy.fabric, compile_rules(policy.paths)
    tables = {node: table(rules, len(fabric.ports_of[0]), forwarding.lanes) for node, rules in forwarding.rules.items()}
    for src, dst in permutations(range(fabric.gpus), 2):
        for route in policy.candidates(src, dst):
            assert_carried(policy, tables, src, dst, route)


@given(st.integers(2, 8), st.integers(1, 8), st.data())
def test_zcube_has_two_paths_that_follow_the_formula_and_share_no_link(k, m, data):
    policy = policy_for(f"zcube,gpus={k * m},per_switch={k}")
    s, d = data.draw(st.lists(st.integers(0, k * m - 1), min_size=2, max_size=2, unique=True))
    first, second = policy.candidates(s, d)
    assert first.nodes(policy.fabric) == [f"g{s}", f"leaf{2 * (s % m) + 1}", f"leaf{2 * (d // k) + 2}", f"g{d}"]
    assert second.nodes(policy.fabric) == [f"g{s}", f"leaf{2 * (s // k) + 2}", f"leaf{2 * (d % m) + 1}", f"g{d}"]
    assert not set(first.ports) & set(second.ports)
    assert set(policy.draw(s, d, 2, "any")) == {first, second}


def test_parallel_cables_are_all_used_and_evenly():
    policy = policy_for("zcube,gpus=64,per_switch=16")
    uses = Counter(route.ports[1] for pair in permutations(range(64), 2) for route in policy.candidates(*pair))
    assert len(uses) == 4 * 4 * 2 * 2
    assert max(uses.values()) - min(uses.values()) <= 4


def test_ecmp_is_seeded_and_spreads_over_uplinks_and_the_receivers_ports():
    policy = policy_for("roft,gpus=32,per_leaf=4,nic_ports=2")
    choices = [policy.draw(0, 9, 2, f"1/{transfer}") for transfer in range(2000)]
    assert choices[:20] == [policy.draw(0, 9, 2, f"1/{transfer}") for transfer in range(20)]
    assert choices[:20] != [policy.draw(0, 9, 2, f"2/{transfer}") for transfer in range(20)]
    assert all(a.ports[0] != b.ports[0] for a, b in choices)
    uses = Counter(route for pair in choices for route in pair)
    assert set(uses) == set(policy.candidates(0, 9))
    assert all(count == pytest.approx(4000 / 16, rel=0.25) for count in uses.values())


@pytest.mark.parametrize("spec", ["zcube,gpus=128", "roft,gpus=128", "roft,gpus=128,per_leaf=16,nic_ports=2"])
def test_rules_grow_with_destinations_and_ports_and_not_with_pairs(spec):
    policy = policy_for(spec)
    for switch, rules in compile_rules(policy.paths).rules.items():
        cables = Counter(map(policy.fabric.far_node, policy.fabric.ports_of[switch]))
        assert len(rules) <= 128 * max(cables.values()) + cables.total()

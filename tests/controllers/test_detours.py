from itertools import pairwise, permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.controllers.tables import (
    assert_carried,
    openflow_table,
    policies,
    policy_for,
    route_table,
    walk,
    zcube_policies,
)
from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.policies.cycles import buffer_cycle
from zcube.testbed.emulation.addresses import address
from zcube.testbed.model.events import cables_named
from zcube.testbed.model.routing import DETOUR


def without(policy, *names):
    return policy.without(frozenset().union(*(cables_named(policy.fabric, name) for name in names)))


def tables_of(policy, table):
    fabric, planned = policy.fabric, compile_rules(policy.paths)
    rules = rules_without(fabric, planned, policy.down)
    return {node: table(rules[node], len(fabric.ports_of[0]), planned.lanes) for node in rules}


def single_failures(fabric):
    return [switch.name for switch in fabric.switches] + [fabric.port_name(2 * cable) for cable in range(fabric.links)]


@settings(max_examples=80)
@given(zcube_policies, st.sampled_from([openflow_table, route_table]), st.data())
def test_after_any_single_failure_of_a_zcube_the_rules_connect_every_pair(policy, table, data):
    policy = without(policy, data.draw(st.sampled_from(single_failures(policy.fabric))))
    tables = tables_of(policy, table)
    for src, dst in permutations(range(policy.fabric.gpus), 2):
        routes = policy.candidates(src, dst)
        assert routes
        for route in routes:
            assert_carried(policy, tables, src, dst, route)
    assert policy.detours.cut_off() == []


@pytest.mark.parametrize("name", ["two-path", "shortest", "ecmp"])
def test_no_single_failure_of_a_zcube_makes_a_cycle_of_buffers(name):
    whole = policy_for("zcube,gpus=32,per_switch=8", name)
    assert [name for name in single_failures(whole.fabric) if buffer_cycle(without(whole, name))] == []


@settings(max_examples=40)
@given(policies, st.sampled_from([openflow_table, route_table]), st.data())
def test_after_many_failures_what_is_offered_works_and_no_address_loops(policy, table, data):
    fabric = policy.fabric
    policy = without(policy, *data.draw(st.lists(st.sampled_from(single_failures(fabric)), min_size=1, max_size=4)))
    tables = tables_of(policy, table)
    for src, dst in permutations(range(fabric.gpus), 2):
        for route in policy.candidates(src, dst):
            assert_carried(policy, tables, src, dst, route)
    lanes = [*range(compile_rules(policy.paths).lanes), DETOUR]
    first_ports = [port for gpu in range(fabric.gpus) for port in fabric.ports_of[gpu]]
    for port, dst, entry, lane in product(first_ports, {0, fabric.gpus - 1}, range(len(fabric.ports_of[0])), lanes):
        walk(fabric, tables, port, address(dst, entry, lane))


def test_a_pair_whose_shared_switch_fails_crosses_three():
    policy = without(policy_for("zcube,gpus=32,per_switch=8"), "leaf1")
    (route,) = policy.candidates(0, 8)
    assert [policy.fabric.role(policy.fabric.far_node(port)) for port in route.ports[:-1]] == ["even", "odd", "even"]


def test_a_fat_tree_has_no_buffer_cycle_and_loses_the_gpus_of_a_dead_leaf():
    policy = policy_for("roft,gpus=32,per_leaf=4")
    assert buffer_cycle(policy) == []
    broken = without(policy, "leaf1")
    assert broken.detours.cut_off() == [0, 8, 16, 24]
    assert broken.candidates(0, 9) == []
    assert buffer_cycle(broken) == []


def test_detours_of_both_kinds_can_close_a_cycle_and_every_step_of_it_is_on_a_path():
    policy = without(policy_for("zcube,gpus=32,per_switch=8"), "leaf1", "leaf2")
    cycle = buffer_cycle(policy)
    routes = [route for pair in permutations(range(32), 2) for route in policy.candidates(*pair)]
    assert len(cycle) >= 4
    assert set(pairwise([*cycle, cycle[0]])) <= {step for route in routes for step in pairwise(route.ports)}


def test_a_failure_changes_only_the_draws_that_it_breaks():
    policy = policy_for("roft,gpus=32,per_leaf=4")
    broken = without(policy, "spine1")
    for key in map(str, range(50)):
        for before, after in zip(policy.draw(0, 9, 4, key), broken.draw(0, 9, 4, key), strict=True):
            assert "spine1" not in after.nodes(policy.fabric)
            assert after == before or "spine1" in before.nodes(policy.fabric)

"""Weights, paths that are not shortest, and the built-in policy that uses both."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from tests.controllers.tables import GRIDS, assert_carried, openflow_table, policy_for, specs
from tests.helpers import flows_scenario
from tests.plugins.files import plugin
from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.policies.cycles import buffer_cycle

ONE_ZCUBE = "engine: fluid\nfabrics: {z: 'zcube,per_switch=8,cables=1'}\n"


def three_to_one(request):
    return dict(zip(request.paths, (3, 1), strict=True))


def run(folder, policy, rows=("0,g0,g21,4GB",), more="", **options):
    zcube.run(flows_scenario(folder, rows, ONE_ZCUBE + more), out=folder / "out", policy=policy, **options)
    return zcube.load(folder / "out")


@pytest.mark.parametrize("engine", ["fluid", "roce"])
def test_weights_split_the_bytes(tmp_path, engine):
    results = run(tmp_path, three_to_one, engine=engine)
    sent = results.ports.set_index("port")["bytes"]
    assert [sent["g0-eth0"], sent["g0-eth1"]] == pytest.approx([3e9, 1e9], rel=1e-4)
    assert results.transfers["completion_s"][0] == pytest.approx(8 * 3e9 / 200e9, rel=0.03)


def test_weights_hold_for_what_a_failure_leaves_unsent(tmp_path):
    def by_port(request):
        return {path: 3 if path.ports[0] == "g0-eth0" else 1 for path in request.paths}

    results = run(tmp_path, by_port, more="events: [{at_s: 0.02, down: g0-eth0}]")
    sent = results.ports.set_index("port")["bytes"]
    assert [sent["g0-eth0"], sent["g0-eth1"]] == pytest.approx([0.5e9, 3.5e9])


def test_exported_flows_keep_the_weights(tmp_path):
    file = plugin(tmp_path, "zcube.policy('uneven')(lambda request: dict(zip(request.paths, (2, 1))))")
    scenario = flows_scenario(tmp_path, ["0,g0,g21,1000"], ONE_ZCUBE + "policy: uneven")
    lines = zcube.export(scenario, "htsim", plugins=file)["text"].splitlines()
    assert sorted(int(line.split()[-1]) for line in lines[2:]) == [333, 667]


def test_experts_traffic_keeps_the_weights(tmp_path):
    workload = {"type": "serving", "model": "deepseek-v3", "requests": 4, "lengths": 500, "output_lengths": 4}
    scenario = {"engine": "fluid", "fabrics": {"z": "zcube,cables=1"}, "workload": workload | {"decode": {"ep": 16}}}
    zcube.run(scenario, out=tmp_path / "out", policy=three_to_one)
    sent = zcube.load(tmp_path / "out").ports.set_index("port")["bytes"]
    assert sent["g16-eth0"] == pytest.approx(3 * sent["g16-eth1"], rel=1e-3)
    assert sent["g16-eth1"] > 0


@pytest.mark.parametrize("weights", [(0, 0), (-1, 2), (float("nan"), 1), (float("inf"), 1), ("1", 1)])
def test_weights_that_split_nothing_are_refused(tmp_path, weights):
    with pytest.raises(zcube.InputError, match="must be numbers, zero or more"):
        run(tmp_path, lambda request: dict(zip(request.paths, weights, strict=True)))


def test_a_dict_with_no_weights_is_a_list_as_in_the_first_release(tmp_path):
    assert len(run(tmp_path, lambda request: dict.fromkeys(request.paths)).transfers["paths"][0].split()) == 2


def test_a_path_with_no_weight_gets_no_queue_pair(tmp_path):
    results = run(tmp_path, lambda request: dict(zip(request.paths, (0, 0.2), strict=True)))
    assert results.transfers["paths"][0] == "g0>leaf2>leaf3>g21"


@given(specs | st.sampled_from(GRIDS), st.data())
def test_longer_paths_are_few_hops_longer_and_the_rules_follow_them_even_after_a_failure(spec, data):
    whole, usual = policy_for(spec, "detour"), policy_for(spec, "ecmp")
    fabric = whole.fabric
    down = frozenset(data.draw(st.sets(st.integers(0, fabric.links - 1), max_size=1)))
    policy, planned = whole.without(down), compile_rules(whole.paths)
    tables = {switch: openflow_table(rules) for switch, rules in rules_without(fabric, planned, down).items()}
    for src, dst in itertools.islice(itertools.permutations(range(fabric.gpus), 2), 0, None, 5):
        if not fabric.same_server(src, dst):
            assert set(usual.candidates(src, dst)) <= set(whole.candidates(src, dst))
            longest = max(len(route.ports) for route in usual.candidates(src, dst))
            assert all(len(route.ports) <= longest + 1 for route in whole.candidates(src, dst))
            for route in policy.candidates(src, dst):
                assert_carried(policy, tables, src, dst, route)


@pytest.mark.parametrize("spec", ["zcube,gpus=64,per_switch=8", "zcube,gpus=32,per_switch=8,planes=2", "hpn", "roft"])
def test_detours_add_no_cycle_of_buffers(spec):
    assert buffer_cycle(policy_for(spec, "detour")) == []


def test_the_deadlock_check_sees_a_users_longer_paths(tmp_path):
    file = plugin(tmp_path, "zcube.policy('any-way', extra_hops=1)(lambda request: request.paths)")
    results = run(tmp_path, "any-way", more="pfc: true", plugins=file)
    assert len(results.summary["fabrics"]["z"]["buffer_cycles"][0]["links"]) >= 4
    assert max(path.count("leaf") for path in results.transfers["paths"][0].split()) == 3


def test_detours_cure_the_transpose(tmp_path):
    def mean_s(policy):
        summary = zcube.run("transpose", engine="fluid", fabrics="zcube", policy=policy, out=tmp_path / policy)
        return summary["fabrics"]["zcube"]["slowdown"]

    assert mean_s("two-path") == pytest.approx(7)
    # With detours through even switches alone, the links allow no less than 7/4.
    assert 1.7 < mean_s("detour") < 2


def test_on_an_idle_fabric_there_is_no_detour(tmp_path):
    assert sorted(run(tmp_path, "detour").transfers["paths"][0].split()) == ["g0>leaf1>leaf6>g21", "g0>leaf2>leaf3>g21"]

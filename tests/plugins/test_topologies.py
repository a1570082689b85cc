"""A plug-in's topology works wherever a built-in one does, and is routed correctly with no more work."""

import csv
import itertools
import json

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from tests.controllers.tables import assert_carried, openflow_table
from tests.helpers import zcube_in_process
from tests.plugins.files import EXAMPLE, every_kind, plugin
from zcube.controllers.compiler import compile_rules
from zcube.controllers.policies.registry import make_policy

STAR = """
@zcube.topology("star")
def star(net, {parameters}):
    hub = net.add_switch()
    for gpu in net.gpus:
        net.add_link(gpu, hub)
    {more}
"""


def star(folder, more="", parameters=""):
    return plugin(folder, STAR.format(parameters=parameters, more=more))


@st.composite
def wirings(draw):
    """A connected graph of switches with parallel cables, and GPUs of one or two ports anywhere on it."""
    count, ports = draw(st.integers(2, 7)), draw(st.integers(1, 2))
    net = zcube.Topology(draw(st.integers(2, 8)), 1, 400e9, None)
    switches = [net.addSwitch() for _ in range(count)]
    links = [(draw(st.integers(0, index - 1)), index) for index in range(1, count)]
    links += draw(st.lists(st.sampled_from(list(itertools.combinations(range(count), 2))), max_size=8))
    for a, b in links:
        net.addLink(switches[a], switches[b])
    for gpu in list(net.gpus) * ports:
        net.addLink(f"g{gpu}", draw(st.sampled_from(switches)))
    return net._finish()


@given(wirings(), st.sampled_from([None, "detour"]))
def test_on_any_wiring_every_pair_has_routes_that_the_rules_follow(fabric, name):
    policy = make_policy(fabric, name)
    tables = {switch: openflow_table(rules) for switch, rules in compile_rules(policy.paths).rules.items()}
    for src, dst in itertools.permutations(range(fabric.gpus), 2):
        routes = policy.candidates(src, dst)
        assert {route.ports[0] for route in routes} == set(fabric.ports_of[src])
        for route in routes:
            assert_carried(policy, tables, src, dst, route)
            first, last = fabric.far_node(route.ports[0]), fabric.ports[route.ports[-1]].node
            assert name or len(route.ports) == 2 + networkx.shortest_path_length(fabric.switch_graph(), first, last)


def test_settings_come_from_a_spec_or_a_scenario_in_the_types_of_the_parameters(tmp_path):
    more = "raise ValueError(repr((count, share, on, label, Free, mode)))"
    parameters = "count=1, share=0.5, on=False, label='a', Free=None, mode: 'Literal[\"x\", \"y\"]' = 'x'"
    file = star(tmp_path, more, parameters)
    file.write_text("from typing import Literal\n" + file.read_text())
    with pytest.raises(zcube.InputError, match=r"\(3, 2\.0, True, '7', 12, 'y'\)"):
        zcube.fabric("star,count=3,share=2,on=true,label=7,free=12,mode=y", plugins=file)
    with pytest.raises(zcube.InputError, match="count: should be a valid integer"):
        zcube.fabric("star,count=many", plugins=file)
    with pytest.raises(zcube.InputError, match="unknown key 'cuont'; did you mean 'count'"):
        zcube.fabric("star,cuont=3", plugins=file)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("1 / 0", r"the topology star raised ZeroDivisionError at line 7: .*\(mine.py:7: 1 / 0\)"),
        ("net.add_link(hub, 's9')", r"line 7: there is no switch 's9'.*net.add_link\(hub, 's9'\)"),
        ("net.add_link(32, hub)", "there is no GPU '32'"),
        ("net.add_link(hub, hub)", "cannot be linked to itself"),
        ("net.add_link(hub, net.add_switch(), 400)", "write one like '400G'"),
        ("net.add_switch('S1')", "of another switch"),
        ("net.add_switch()", "s2 has no link"),
        ("net.add_link(0, hub)", "all NICs must be alike"),
        ("net.add_link(net.add_switch(), net.add_switch())", "no GPU can reach s2"),
        ("while True: net.add_switch()", "at most 16,384 switches"),
    ],
)
def test_a_mistake_in_the_wiring_is_named(tmp_path, more, message):
    with pytest.raises(zcube.InputError, match=message):
        zcube.fabric("star", plugins=star(tmp_path, more))


@pytest.mark.parametrize("name", ["gpus", "switch", "policy", "build"])
def test_a_parameter_cannot_take_the_name_of_a_setting_that_every_fabric_has(tmp_path, name):
    scenario = {"fabrics": {"a": "star"}, "workload": {"type": "incast"}}
    with pytest.raises(zcube.InputError, match=f"'{name}'.*rename that parameter"):
        zcube.run(scenario, engine="fluid", out=tmp_path / "out", plugins=star(tmp_path, parameters=f"{name}=1"))


def test_the_size_of_the_switch_is_checked(tmp_path):
    with pytest.raises(zcube.InputError, match="too few ports: s1 needs 32"):
        zcube.fabric("star,switch=6.4T", plugins=star(tmp_path))


def test_long_names_are_replaced_with_a_remark_and_can_still_be_failed(tmp_path):
    file = star(tmp_path, "net.add_link(hub, net.add_switch('the_far_side'))")
    found = zcube.route("star", 0, 9, down="the_far_side", plugins=file)
    assert found["paths"] == [["g0", "leaf1", "g9"]]
    assert "renamed leaf1" in found["remarks"][0]


def test_gpus_may_be_linked_to_each_other_with_no_switch(tmp_path):
    text = "@zcube.topology('loop')\ndef loop(net):\n    for gpu in net.gpus: net.add_link(gpu, (gpu + 1) % 6)"
    assert zcube.route("loop,gpus=6", 0, 2, plugins=plugin(tmp_path, text))["paths"] == [["g0", "g1", "g2"]]


def test_every_command_that_builds_a_fabric_takes_it(tmp_path):
    def command(*arguments, with_plugin=True):
        done = zcube_in_process(*arguments, "--json", *(["--plugin", EXAMPLE] * with_plugin), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert command("fabric", "dragonfly,groups=2")["switches"] == 4
    assert command("route", "dragonfly", "g0", "g8")["paths"][0] == ["g0", "s1", "s3", "g8"]
    assert command("export", "dragonfly", "--format", "cables")["text"].count("\n") == 1 + 52
    assert "Ring" not in (schema := command("schema"))["$defs"]
    assert "quiet-and-near" in schema["properties"]["scheduler"]["enum"]
    assert command("plan", "dragonfly", "--against", "zcube", "--out", "plan")["type"] == "dragonfly"
    assert command("plan", "zcube", "--from", "plan", "--out", "next", with_plugin=False)["migration"]
    assert command("verify", "plan", "plan/cables.csv", with_plugin=False)["confirmed"] == 52
    assert zcube_in_process("fabric", "dragonfly").returncode == 2, "the name must not outlive its command"


def test_a_plan_gives_each_switch_its_own_as_number(tmp_path):
    more = "a, b = net.add_switch(), net.add_switch(); net.add_link(hub, a); net.add_link(hub, b)"
    zcube.plan("star", out=tmp_path / "plan", plugins=star(tmp_path, more))
    with (tmp_path / "plan/addresses.csv").open() as file:
        assert len({row["asn"] for row in csv.DictReader(file) if row["asn"]}) == 3


@pytest.mark.parametrize("engine", ["fluid", "roce"])
def test_one_file_of_every_kind_runs_on_the_models(tmp_path, engine):
    scenario, file = every_kind(tmp_path)
    ring = zcube.run(scenario, engine=engine, out=tmp_path / "out", plugins=[file])["fabrics"]["ring"]
    assert (ring["type"], ring["policy"], ring["scheduler"]) == ("ring", "both-ways", "highest")
    assert ring["completed"] == 3 + 4
    assert ring["workloads"]["mine"]["recorded"] == {"lines": 3}


def test_route_lists_a_path_once_where_the_next_switches_differ(tmp_path):
    text = """
    @zcube.topology("uneven")
    def uneven(net):
        near, narrow, wide, far = (net.add_switch() for _ in range(4))
        for gpu in net.gpus:
            net.add_link(gpu, near if gpu < 16 else far)
        for a, b, cables in ((near, narrow, 1), (near, wide, 1), (narrow, far, 1), (wide, far, 2)):
            net.add_link(a, b, cables=cables)
    """
    assert [path[2] for path in zcube.route("uneven", 0, 31, plugins=plugin(tmp_path, text))["paths"]] == [
        "s2",
        "s3",
        "s3",
    ]


def test_an_unknown_name_is_explained_by_what_the_plugin_has(tmp_path):
    with pytest.raises(zcube.InputError, match="that is a scheduler, not a policy"):
        zcube.route("zcube", 0, 9, policy="quiet-and-near", plugins=EXAMPLE)
    with pytest.raises(zcube.InputError, match=r'your plug-in with @zcube.topology\("xyz"\)'):
        zcube.fabric("xyz", plugins=plugin(tmp_path, "def xyz(net): pass"))

"""A shape that says nothing about routing gets routes that exist in its graph."""

from itertools import pairwise, permutations

import networkx
import pytest

from tests.controllers.tables import assert_carried, openflow_table
from zcube.controllers.compiler import compile_rules
from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.registry import default_policy, make_policy
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import SHAPES, build_fabric
from zcube.testbed.fabrics.shape import Generated
from zcube.testbed.model.fabric import Routing
from zcube.testbed.model.miswiring import Mistake, miswired


class Ring(Generated):
    """Switches in a ring, with two GPUs on each."""

    def wire(self, wiring):
        switches = wiring.switches("leaf", self.gpus // 2)
        for gpu in range(self.gpus):
            wiring.connect(gpu, switches[gpu // 2], self.nic)
        for a, b in pairwise([*switches, switches[0]]):
            wiring.connect(a, b, self.nic)


@pytest.mark.parametrize("gpus", [10, 12])
@pytest.mark.parametrize("which", [None, "spray", "adaptive", "static", UserChoice.of(lambda request: request.paths)])
def test_every_route_on_a_ring_is_a_shortest_walk_that_the_rules_follow(monkeypatch, gpus, which):
    monkeypatch.setitem(SHAPES, "ring", Ring)
    fabric = build_fabric(f"ring,gpus={gpus},gpus_per_server=1")
    policy = make_policy(fabric, which)
    graph = networkx.Graph((port.node, fabric.far_node(index)) for index, port in enumerate(fabric.ports))
    tables = {switch: openflow_table(rules) for switch, rules in compile_rules(policy.paths).rules.items()}
    for src, dst in permutations(range(gpus), 2):
        walks = []
        for route in policy.candidates(src, dst):
            walk = [src, *map(fabric.far_node, route.ports)]
            assert [fabric.ports[port].node for port in route.ports] == walk[:-1]
            assert_carried(policy, tables, src, dst, route)
            walks.append(walk)
        assert sorted(walks) == sorted(networkx.all_shortest_paths(graph, src, dst))


@pytest.mark.parametrize("kind", ["ring", "zcube", "torus"])
@pytest.mark.parametrize("policy", ["two-path", "shortest", "dimension-order"])
def test_the_name_of_a_shape_does_not_decide_which_policies_fit(kind, policy):
    fabric = Ring(type=kind, gpus=10).build()
    assert default_policy(fabric) == "ecmp"
    with pytest.raises(InputError, match="choose from ecmp, spray, adaptive, static"):
        make_policy(fabric, policy)


@pytest.mark.parametrize(
    ("spec", "routing"),
    [
        ("zcube", Routing.TWO_SWITCH),
        ("zcube,gpus=8,levels=3", Routing.EQUAL_COST),
        ("roft", Routing.UP_DOWN),
        ("roft,gpus=16,gpus_per_server=2,switch=1.6T", Routing.EQUAL_COST),
        ("clos,gpus=8,per_leaf=4,tiers=3", Routing.UP_DOWN),  # one pod, so there is no core
        ("rail-only", Routing.UP_DOWN),
        ("hpn", Routing.UP_DOWN),
        ("scale-up", Routing.UP_DOWN),
        ("torus", Routing.DIMENSION_ORDER),
        ("full-mesh", Routing.DIMENSION_ORDER),
    ],
)
def test_each_built_in_shape_says_how_it_is_routed(spec, routing):
    assert build_fabric(spec).routing is routing


def test_a_miswired_fabric_keeps_the_routing_of_its_plan():
    assert miswired(build_fabric("zcube"), [Mistake(random=2)], seed=1).routing is Routing.TWO_SWITCH

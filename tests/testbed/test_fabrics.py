import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.distances import distances


def switches_of(fabric, gpu):
    return [fabric.names[fabric.far_node(port)] for port in fabric.ports_of[gpu]]


def cables_between(fabric, a, b):
    ports = fabric.ports_of[fabric.names.index(a)]
    return [fabric.ports[port].rate_bps / 1e9 for port in ports if fabric.names[fabric.far_node(port)] == b]


def test_zcube_is_wired_as_its_authors_draw_it():
    fabric = build_fabric("zcube,gpus=32,per_switch=8")
    assert [switches_of(fabric, gpu) for gpu in (0, 5, 21, 31)] == [
        ["leaf1", "leaf2"],
        ["leaf3", "leaf2"],
        ["leaf3", "leaf6"],
        ["leaf7", "leaf8"],
    ]
    assert cables_between(fabric, "leaf1", "leaf3") == cables_between(fabric, "leaf2", "leaf4") == []


@given(st.integers(2, 12), st.integers(1, 8))
def test_any_zcube_has_full_switches_and_enough_cable_between_them(k, m):
    fabric = build_fabric(f"zcube,gpus={k * m},per_switch={k}")
    assert Counter(name for gpu in range(k * m) for name in switches_of(fabric, gpu)) == {
        f"leaf{number}": k for number in range(1, 2 * m + 1)
    }
    for odd in range(1, 2 * m, 2):
        for even in range(2, 2 * m + 1, 2):
            cables = cables_between(fabric, f"leaf{odd}", f"leaf{even}")
            assert max(cables) <= 400
            assert sum(cables[1:]) < 200 * k / m <= sum(cables)


@pytest.mark.parametrize(
    ("settings", "cables"),
    [
        ("gpus=32,per_switch=8", [400]),
        ("gpus=64,per_switch=8", [200]),
        ("gpus=1024,per_switch=64", [400, 400]),
        ("gpus=1024,per_switch=64,cables=1", [800]),
        ("gpus=32,per_switch=8,cable_rate=100G", [100] * 4),
        ("gpus=32,per_switch=8,cables=1,cable_rate=200G", [200]),
    ],
)
def test_zcube_cabling(settings, cables):
    assert cables_between(build_fabric(f"zcube,{settings}"), "leaf1", "leaf2") == cables


@pytest.mark.parametrize(("k", "published"), [(32, 2.93939), (64, 2.96923), (128, 2.98450)])
def test_mean_path_matches_the_paper(k, published):
    measured = distances(build_fabric(f"zcube,gpus={k * k},per_switch={k}"))
    assert measured.max_switch_hops == 2
    assert measured.mean_path_links == pytest.approx(published, abs=5e-6)


def test_roft_distances():
    # Of a GPU's 31 peers, 3 share its leaf.
    measured = distances(build_fabric("roft,gpus=32,per_leaf=4"))
    assert measured.max_switch_hops == 3
    assert measured.mean_path_links == pytest.approx((3 * 2 + 28 * 4) / 31)


@pytest.mark.parametrize(("gpus", "counts"), [(32, (8, 12)), (256, (16, 24)), (1024, (32, 48))])
def test_defaults_use_one_size_of_switch_and_zcube_a_third_fewer(gpus, counts):
    fabrics = [build_fabric(f"{kind},gpus={gpus}") for kind in ("zcube", "roft")]
    assert tuple(len(fabric.switches) for fabric in fabrics) == counts
    assert len({fabric.capacity_bps(switch) for fabric in fabrics for switch in fabric.switch_nodes}) == 1
    assert {fabric.capacity_bps(0) for fabric in fabrics} == {400e9}


@pytest.mark.parametrize("gpus", range(16, 200, 8))
def test_no_default_switch_needs_more_than_the_common_capacity(gpus):
    zcube, roft = (build_fabric(f"{kind},gpus={gpus}") for kind in ("zcube", "roft"))
    uplinks = sum(roft.tier(port) == "fabric" for port in roft.ports_of[roft.leaves[0]])
    assert {zcube.capacity_bps(switch) for switch in zcube.switch_nodes} == {2 * uplinks * 400e9}
    assert max(map(roft.capacity_bps, roft.switch_nodes)) <= 2 * uplinks * 400e9


def test_roft_rails_segments_and_bonds():
    fabric = build_fabric("roft,gpus=64,per_leaf=4,nic_ports=2,oversubscription=2")
    assert [switches_of(fabric, gpu) for gpu in (3, 27, 35)] == [["leaf4"] * 2, ["leaf4"] * 2, ["leaf12"] * 2]
    assert cables_between(fabric, "g3", "leaf4") == [200, 200]
    assert [cables_between(fabric, "leaf4", f"spine{n}") for n in (1, 2)] == [[400], [400]]
    assert len(fabric.switches) == 16 + 2
    two_rails = build_fabric("roft,gpus=32,per_leaf=8,rails=2")
    assert [switches_of(two_rails, gpu)[0] for gpu in (0, 1, 2, 15, 16)] == [
        "leaf1",
        "leaf2",
        "leaf1",
        "leaf2",
        "leaf3",
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("zcube,gpus=30,per_switch=8", "gpus=24 or 32, or per_switch=6 or 10"),
        ("zcube,gpus=4,per_switch=8", "gpus=8, or per_switch=4"),
        ("zcub", "did you mean 'zcube'"),
        ("zcube,per_swich=8", "did you mean 'per_switch'"),
        ("zcube,gpus", "not key=value"),
        ("zcube,gpus=8,gpus=16", "given twice"),
        ("zcube,gpus=0", "gpus: should be greater than or equal to 2"),
        ("zcube,gpus=many", "gpus: should be a valid integer"),
        ("zcube,nic=400GB", "not a rate"),
        ("zcube,gpus=131072,per_switch=1", "over the limit"),
        ("roft,gpus=30", "gpus=24 or 32"),
        ("roft,rails=3", "rails=2 or 4"),
        ("roft,per_leaf=4,oversubscription=3", "oversubscription=2 or 4"),
        ("roft,per_leaf=4,spines=3", "spines=2 or 4"),
        ("roft,nic_ports=3", "less than or equal to 2"),
    ],
)
def test_a_wrong_spec_says_what_would_be_right(spec, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build_fabric(spec)


@pytest.mark.parametrize(
    ("gpus", "switch", "counts"),
    [(1024, "12.8T", [64, 160, 96, 96]), (4096, "25.6T", [128, 320, 192, 192]), (16384, "51.2T", [256, 640, 384, 384])],
)
def test_the_papers_table_of_switches(gpus, switch, counts):
    fabrics = [
        build_fabric(f"{kind},gpus={gpus},switch={switch}") for kind in ("zcube", "roft,tiers=3", "rail-only", "hpn")
    ]
    assert [len(fabric.switches) for fabric in fabrics] == counts
    assert [fabric.links for fabric in fabrics[:2]] == [3 * gpus] * 2


@pytest.mark.parametrize(("n", "k"), [(2, 3), (3, 3), (2, 4)])
def test_a_recursive_zcube_has_a_diameter_of_k_switches(n, k):
    fabric = build_fabric(f"zcube,gpus={n**k},levels={k}")
    assert len(fabric.switches) == k * n ** (k - 1)
    assert distances(fabric).max_switch_hops == k


def test_two_planes_hold_four_times_the_gpus_and_spare_ports_are_shown():
    assert len(build_fabric("zcube,gpus=256,switch=3.2T,planes=2").switches) == 64
    with pytest.raises(InputError, match="at most 64 GPUs"):
        build_fabric("zcube,gpus=256,switch=3.2T")
    facts = zcube.fabric("zcube,gpus=1000,switch=12.8T")
    assert facts["spare_ports"] == facts["switches"] * 64 - 2 * facts["links"] + 2000 > 0

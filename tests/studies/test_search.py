"""`zcube search`."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from tests.helpers import read_csv, zcube_in_process
from tests.plugins.files import EXAMPLE, plugin
from zcube.planning.design.prices import SHIPPED, Prices
from zcube.planning.design.site import Site
from zcube.studies.search.explore import explore
from zcube.studies.search.front import finding, short_spec, with_front
from zcube.studies.search.results import DesignResult, Failure
from zcube.studies.search.space import Space
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.yamlfile import read_settings
from zcube.testbed.plugins.registry import using_plugins

CLUSTER = {"gpus": 16, "gpus_per_server": 4}
SCENARIOS = [
    {"name": kind, "cluster": CLUSTER, "fabrics": {}, "workload": {"type": kind, "size": "2MB"}}
    for kind in ("permutation", "incast")
]
TWINS = """
@zcube.topology("twins", search={"extra": [0, 1]})
def twins(net, extra):
    '''Every GPU is on each of two switches, which no fabric of more switches can beat.'''
    for switch in (net.add_switch(), net.add_switch()):
        for gpu in net.gpus:
            net.add_link(gpu, switch)
    for _ in range(extra):
        net.add_link("s1", net.add_switch())
"""


def search(folder, **options):
    usual = {"switch": "6.4T", "candidates": 9, "finalists": 2, "seeds": 1, "topologies": ["zcube", "roft"]}
    return zcube.search(SCENARIOS, out=folder, **usual | options)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search") / "out"
    return folder, search(folder)


def test_each_figure_is_what_the_other_commands_give(searched, tmp_path):
    _, found = searched
    assert len({design["spec"] for design in found["designs"]}) == 9
    design = next(design for design in found["designs"] if design["roce"])
    assert design["usd"] == zcube.plan(design["spec"], out=tmp_path / "plan")["cost_usd"]["total"]

    def time_s(name, **more):
        runs = [
            zcube.run(one | {"fabrics": {"f": design["spec"]}} | more, out=tmp_path / name / one["name"])
            for one in SCENARIOS
        ]
        first, second = (run["fabrics"]["f"]["completion_s"]["mean"] for run in runs)
        return first and second and (first * second) ** 0.5

    assert design["time_s"] == pytest.approx(time_s("whole", engine="fluid"))
    assert design["roce"]["time_s"] == pytest.approx(time_s("roce", engine="roce"))
    failure = design["worst_failure"]
    assert failure["time_s"] == pytest.approx(
        time_s("failed", engine="fluid", events=[{"at_s": 0, "down": failure["switch"]}])
    )


def test_designs_on_the_front_have_lost_every_switch_in_turn(searched):
    folder, found = searched
    front = [design for design in found["designs"] if design["on_front"]]
    assert all(design["switches_tried"] == design["switches"] for design in front)
    assert found["zcube_on_front"] == any(design["type"] == "zcube" for design in front)
    assert all(design["worst_failure"]["gpus_cut_off"] for design in found["designs"] if design["type"] == "roft")
    assert [row["spec"] for row in read_csv(folder / "search.csv") if row["on_front"] == "1"] == [
        one["spec"] for one in front
    ]
    assert (folder / "figures/front.pdf").exists()


def test_it_resumes_without_running_anything_twice_and_reruns_when_moved(searched, tmp_path):
    folder, found = searched
    copy = shutil.copytree(folder, tmp_path / "copy")
    lost, *kept = sorted((copy / "points").iterdir())
    shutil.rmtree(lost)
    written = [(point / "summary.json").stat().st_ino for point in kept]
    assert search(copy)["designs"] == found["designs"]
    assert [(point / "summary.json").stat().st_ino for point in kept] == written
    assert zcube.rerun(copy, out=tmp_path / "again")["same"]


def test_a_plugin_can_push_zcube_off_the_front(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps(SCENARIOS[1] | {"fabrics": {"z": "zcube"}}))
    plugin(tmp_path, TWINS)
    options = (
        "--switch 6.4T --topology twins --topology zcube --candidates 5 --finalists 0 --seeds 1 --jobs 1 --out out"
    )
    done = zcube_in_process(
        "search", "s.yaml", "--plugin", "mine.py", "--set", "cluster.nic=200G", *options.split(), cwd=tmp_path
    )
    assert "1. twins,extra=0" in done.stdout, done.stderr
    assert (tmp_path / "out/plugins/mine.py").exists()
    assert "ZCube is not on the front" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topologies": "torus"}, "leave it out"),
        ({"topologies": "zcub"}, "did you mean 'zcube'"),
        ({"switch": "800G", "topologies": "roft"}, "no design can be built"),
        ({"switch": "5.1T"}, "no price for switches.5.1T"),
        ({"candidates": 0}, "candidates"),
        ({"settings": {"workload.background.streams": 1}}, "background streams"),
        ({"settings": {"fabrics.zcube.cables": 2}}, "chooses its own fabrics"),
    ],
)
def test_a_search_that_cannot_work_is_refused(tmp_path, options, message):
    with pytest.raises(zcube.InputError, match=message):
        search(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_topology_that_lacks_a_value_is_left_out_unless_it_was_asked_for(tmp_path):
    file = plugin(tmp_path, TWINS.replace(', search={"extra": [0, 1]}', ""))
    found = search(tmp_path / "out", topologies=(), candidates=2, finalists=0, plugins=file)
    assert any("twins is left out. It has no value for extra" in text for text in found["remarks"])
    with pytest.raises(zcube.InputError, match="twins has no value for extra"):
        search(tmp_path / "named", topologies="twins", plugins=file)


@pytest.mark.parametrize("seed", range(4))
def test_it_begins_with_each_default_and_stops_early_only_when_no_design_is_left(seed):
    def specs(topologies, candidates):
        space, tried = Space(topologies, Cluster(), 6.4e12, read_settings(Prices, SHIPPED, "prices"), Site(), []), []

        def objectives(designs):
            tried.extend(short_spec(one.spec) for one in designs)
            return [(one.usd, 1.0, 1.0) for one in designs]

        return explore(space, objectives, candidates, seed), tried

    with using_plugins(EXAMPLE):
        exhausted, tried = specs(["zcube", "roft", "clos", "rail-only", "hpn", "dragonfly"], 20)
        assert (exhausted, len(set(tried))) == (False, 20)
        assert "dragonfly" in tried[:6]
        exhausted, tried = specs(["dragonfly"], 99)
        assert exhausted
        assert len(tried) == len(set(tried)) == len(specs(["dragonfly"], 27)[1]) > 10


def design(spec, usd, time_s, lost_share=0.0, failed_s=1.0):
    failure = Failure(switch="s1", gpus_cut_off=0, lost_share=lost_share, time_s=None if lost_share else failed_s)
    kind = spec.partition(",")[0]
    return DesignResult(
        spec=spec, type=kind, switches=1, usd=usd, time_s=time_s, times_s=[], worst_failure=failure, switches_tried=1
    )


def test_lost_transfers_are_worse_than_any_delay_and_a_tie_does_not_pay_for_more_cost():
    designs = [
        design("a", 1, 1.005, lost_share=0.01),
        design("b", 2, 1, lost_share=0.01),
        design("c", 3, 1, failed_s=99),
        design("zcube", 4, 2, failed_s=99),
    ]
    marked = list(with_front(dict(enumerate(designs))).values())
    assert [one.beaten_by for one in marked] == [None, "a", None, "c"]
    assert finding(marked).startswith("ZCube is not on the front: its fastest design, zcube, is beaten by c.")


@given(st.lists(st.tuples(st.integers(1, 2), st.floats(1, 1.05), st.floats(1, 1.05)), min_size=1, max_size=12))
def test_the_front_is_never_empty_although_ties_are_not_transitive(values):
    designs = {n: design(str(n), usd, time_s, failed_s=failed_s) for n, (usd, time_s, failed_s) in enumerate(values)}
    assert any(one.on_front for one in with_front(designs).values())

"""Where the view draws each fabric, and what it is told of stored results."""

import base64
import json
import shutil
from collections import Counter

import numpy as np
import pytest

import zcube
from tests.helpers import ROOT, flows_scenario, zcube_in_process
from zcube.reports.view import replay
from zcube.reports.view.scene import scene
from zcube.testbed.fabrics import build_fabric


def heights(drawn):
    return {shape["name"]: shape["y"] for shape in drawn["shapes"]}


@pytest.mark.parametrize(
    "spec",
    [
        "zcube,gpus=32,per_switch=8",
        "zcube,gpus=64,levels=3",
        "zcube,gpus=256,per_switch=32,planes=2",
        "roft,gpus=32,per_leaf=4,nic_ports=2",
        "roft,gpus=256,per_leaf=16",
        "scale-up,gpus=8",
        "torus,gpus=64",
        "torus,gpus=6,dims=6",
        "full-mesh,gpus=16,dims=4x4",
    ],
)
def test_every_cable_is_in_one_link_and_no_two_shapes_meet(spec):
    fabric = build_fabric(spec)
    drawn = scene(fabric)
    assert sorted(port // 2 for link in drawn["links"] for port in link["ports"]) == list(range(fabric.links))
    places = [(shape["x"], shape["y"]) for shape in drawn["shapes"]]
    assert len(set(places)) == len(places)
    assert all(0 <= share <= 1 for place in places for share in place)
    for link in drawn["links"] if not drawn["grouped"] and not fabric.switchless else ():
        assert {fabric.names[fabric.ports[port].node] for port in link["ports"]} == {drawn["shapes"][link["a"]]["name"]}


def test_a_zcubes_gpus_are_between_its_groups_even_when_it_comes_from_a_file(tmp_path):
    (tmp_path / "cables.csv").write_text(zcube_in_process("export", "zcube", "--format", "cables").stdout)
    for spec in ("zcube", f"custom,file={tmp_path / 'cables.csv'}"):
        at = heights(scene(build_fabric(spec)))
        assert {at["leaf1"], at["leaf2"]} == {0, 1}
        assert at["leaf3"] == at["leaf1"]
        assert at["g0"] == 0.5


def test_a_fat_trees_tiers_are_rows_and_a_torus_is_a_grid():
    at = heights(scene(build_fabric("roft,gpus=32,per_leaf=4")))
    assert at["spine1"] < at["leaf1"] < at["g0"]
    torus = scene(build_fabric("torus,gpus=12,dims=4x3"))
    assert list(Counter(heights(torus).values()).values()) == [4, 4, 4]
    assert sum(link["curved"] for link in torus["links"]) == 3 + 4  # one to close each ring


def updates(folder):
    return [message for message in replay.replay(folder) if message["type"] == "update"]


@pytest.mark.parametrize("has_link_use", [True, False])
def test_a_lone_transfer_fills_its_paths_and_no_other_port(tmp_path, has_link_use):
    zcube.run(flows_scenario(tmp_path, ["0,g0,g21,1GB"], "fabrics: {z: zcube}"), engine="fluid", out=tmp_path / "out")
    if not has_link_use:
        (tmp_path / "out/z/link_use.csv").unlink()
        summary = json.loads((tmp_path / "out/summary.json").read_text())
        (tmp_path / "out/summary.json").write_text(json.dumps(summary | {"rows": {}}))
    (update,) = updates(tmp_path / "out")
    assert update["loads"]["ports"] == sorted(port for path in update["transfers"][0]["paths"] for port in path)
    assert set(np.frombuffer(base64.b64decode(update["loads"]["values"]), np.uint8)) == {50, 100}


def test_failures_and_repairs_become_the_cables_that_are_down_or_slow(tmp_path):
    events = "[{at_s: 0.001, down: leaf1}, {at_s: 0.002, slow: g1-eth1, rate: 50G}, {at_s: 0.003, up: leaf1}]"
    scenario = flows_scenario(tmp_path, ["0,g0,g21,1GB"], f"fabrics: {{z: zcube}}\nevents: {events}")
    zcube.run(scenario, engine="fluid", out=tmp_path / "out")
    fabric = build_fabric("zcube")
    leaf1 = sorted(port // 2 for port in fabric.ports_of[fabric.names.index("leaf1")])
    slowed = [fabric.ports_of[1][1] // 2]
    changes = [(change["down"], change["slow"]) for change in updates(tmp_path / "out")[0]["changes"]]
    assert changes == [(leaf1, []), (leaf1, slowed), ([], slowed)]


def test_of_too_many_transfers_the_most_delayed_are_listed_and_the_page_is_told(tmp_path, monkeypatch):
    rows = [f"{number},g0,g21,1GB" for number in range(30)] + ["40,g0,g21,1GB"]
    scenario = flows_scenario(tmp_path, rows, "fabrics: {z: zcube}\nevents: [{at_s: 35, down: leaf1}]")
    zcube.run(scenario, engine="fluid", out=tmp_path / "out")
    monkeypatch.setattr(replay, "MOST_TRANSFERS", 10)
    _, track, update = replay.replay(tmp_path / "out")
    assert len(update["transfers"]) <= 10
    assert 40 in [transfer["start"] for transfer in update["transfers"]]
    assert "of its 31 transfers are listed" in track["notes"][0]


@pytest.mark.parametrize("file", ["transfers.csv", "queues.csv", "pauses.csv", "ports.csv"])
def test_a_table_that_names_an_unknown_port_is_refused(tmp_path, file):
    shutil.copytree(ROOT / "tests/formats/1-pfc/results", tmp_path / "out")
    (table := tmp_path / "out/zcube" / file).write_text(table.read_text().replace("-eth", "-port"))
    done = zcube_in_process("view", tmp_path / "out", "--save", tmp_path / "replay.html")
    assert done.returncode == 2
    assert "these results have been changed" in done.stderr


def test_saving_replaces_no_file_unasked(tmp_path):
    (file := tmp_path / "mine.html").write_text("mine")
    for target, message in ((file, "--overwrite"), (tmp_path / "a.csv", ".html"), (tmp_path / "no/a.html", "folder")):
        done = zcube_in_process("view", ROOT / "tests/formats/1/results", "--save", target)
        assert done.returncode == 2
        assert message in done.stderr
    assert file.read_text() == "mine"

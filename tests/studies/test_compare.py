"""`zcube compare`."""

import json

import pytest

import zcube
from tests.helpers import ROOT, flows_scenario, zcube_in_process

BURSTS = {
    "engine": "fluid",
    "fabrics": {"z": "zcube"},
    "workload": {"type": "kv-burst", "requests": 100, "lengths": "conversation"},
}


def compared(folder, *changes, scenario=BURSTS):
    for index, settings in enumerate(({}, *changes)):
        zcube.run(scenario, settings=settings, out=folder / str(index))
    return zcube.compare(*(folder / str(index) for index in range(1 + len(changes))))


def test_the_same_run_differs_in_nothing(tmp_path):
    found = compared(tmp_path, {"name": "another"})
    assert found["settings"] == {}
    assert [(row["relative"], row["ci95"], row["clear"]) for row in found["differences"]] == [(0, [0, 0], False)]


def test_halved_rates_double_every_time(tmp_path):
    found = compared(tmp_path, {"cluster.nic": "200G"})
    assert found["settings"] == {"cluster.nic": ["400 Gb/s", "200 Gb/s"]}
    (row,) = found["differences"]
    assert row["relative"] == pytest.approx(1)
    assert row["paired"]
    assert row["clear"]


def test_pairing_across_engines_resolves_what_another_seed_cannot(tmp_path):
    found = compared(tmp_path, {"engine": "roce", "workload.requests": 100}, {"seed": 2})
    assert found["settings"] == {"seed": ["1", "1", "2"], "engine": ["fluid", "roce", "fluid"]}
    engines, seeds = found["differences"]
    assert (engines["paired"], seeds["paired"]) == (True, False)
    assert 0 < engines["ci95"][0] < engines["relative"] < engines["ci95"][1]
    assert engines["ci95"][1] - engines["ci95"][0] < (seeds["ci95"][1] - seeds["ci95"][0]) / 3
    assert not seeds["clear"]


def test_serving_is_compared_request_by_request_and_a_new_fabric_with_the_first(tmp_path):
    serving = BURSTS | {"workload": {"type": "serving", "requests": 30, "lengths": 2000, "output_lengths": 5}}
    found = compared(tmp_path, {"fabrics": {"slow": "roft,nic=10G"}}, scenario=serving)
    rows = {row["metric"]: row for row in found["differences"]}
    assert rows.keys() == {"ttft_s", "tpot_s", "completion_s"}
    assert (rows["ttft_s"]["fabric"], rows["ttft_s"]["baseline_fabric"], rows["ttft_s"]["paired"]) == (
        "slow",
        "z",
        True,
    )
    assert rows["ttft_s"]["mean_s"] == pytest.approx(
        zcube.load(tmp_path / "1").summary["fabrics"]["slow"]["ttft_s"]["mean"]
    )


def test_a_changed_file_and_lost_transfers_are_shown(tmp_path):
    for name, size, events in (("a", "1GB", ""), ("b", "2GB", "events: [{at_s: 0, down: g0}]")):
        scenario = flows_scenario(tmp_path, [f"0,g0,g9,{size}"], f"engine: fluid\nfabrics: {{r: roft}}\n{events}")
        zcube.run(scenario, out=tmp_path / name)
    found = json.loads(zcube_in_process("compare", "a", "b", "--json", cwd=tmp_path).stdout)
    assert len(set(found["settings"]["workload.file"])) == 2
    assert found["differences"][0]["relative"] is None
    assert "b: r lost 1 transfer" in zcube_in_process("compare", "a", "b", cwd=tmp_path).stdout


def test_the_first_releases_results_can_be_compared_and_one_folder_cannot():
    stored = ROOT / "tests/formats/1-serving/results"
    assert {row["relative"] for row in zcube.compare(stored, stored)["differences"]} == {0}
    assert zcube_in_process("compare", stored).returncode == 2

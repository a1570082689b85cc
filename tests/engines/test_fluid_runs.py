import json
import os

import pytest

import zcube
from tests.helpers import THREE_FABRICS, flows_scenario, read_csv
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fluid.simulation import simulate


def run(scenario, out, **options):
    return zcube.run(scenario, out=out, engine="fluid", **options)


def slowdowns(summary):
    return {label: fabric["slowdown"] for label, fabric in summary["fabrics"].items()}


def test_the_results_folder_keeps_the_contract(tmp_path):
    summary = run(flows_scenario(tmp_path, ["0,g0,g21,5GB", "0.05,8,21,5GB", "0,g1,g2,4.5GB"]), tmp_path / "out")
    assert summary == json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["format"] == 1
    assert summary["scenario"] == "scenario"
    assert summary["engine"] == "fluid"
    assert summary["seed"] == 1
    assert summary["status"] == "complete"
    metrics = summary["fabrics"]["zcube"]
    assert metrics["transfers"] == 2
    assert metrics["completed"] == 2
    assert metrics["nvlink_transfers"] == 1
    assert metrics["fidelity"]["verdict"] is None
    # Each has the receiver to itself for 0.05 s and shares it for 0.1 s.
    assert [metrics["completion_s"][key] for key in ("mean", "p50", "p99", "max")] == pytest.approx([0.15] * 4)

    rows = read_csv(tmp_path / "out/zcube/transfers.csv")
    assert list(rows[0])[:7] == ["id", "src", "dst", "bytes", "start_s", "completion_s", "ideal_s"]
    assert [(row["via"], float(row["ideal_s"])) for row in rows] == [
        ("fabric", 0.15),
        ("nvlink", 0.01),
        ("fabric", 0.15),
    ]
    assert rows[0]["paths"] == "g0>leaf1>leaf6>g21 g0>leaf2>leaf3>g21"
    ports = {row["port"]: row for row in read_csv(tmp_path / "out/zcube/ports.csv")}
    assert ports["g0-eth0"]["bytes"] == "2500000000"
    assert ports["g1-eth0"]["bytes"] == "0"

    hottest = metrics["cases"]["main"]["hot_links"][0]
    assert hottest["to"] == "g21"
    assert hottest["overloaded_s"] == pytest.approx(0.1)
    assert hottest["peak_offered_bps"] == 400e9
    assert [transfer["src"] for transfer in hottest["transfers"]] == ["g0", "g8"]


def test_the_resolved_scenario_runs_again_with_the_same_result(tmp_path):
    first = run("kv-burst", tmp_path / "a", seed=5, settings={"workload.requests": 20, "cluster.nic": "123.456Gbps"})
    assert zcube.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b")["fabrics"] == first["fabrics"]


def test_a_change_to_the_cluster_reaches_the_fabrics_of_a_resolved_scenario(tmp_path):
    run("incast", tmp_path / "a")
    again = run(tmp_path / "a/scenario.yaml", tmp_path / "b", settings={"cluster.nic": "100Gbps", "cluster.gpus": 64})
    assert {(fabric["nic_bps"], fabric["gpus"]) for fabric in again["fabrics"].values()} == {(100e9, 64)}


def test_a_case_has_the_same_result_alone_as_after_another(tmp_path):
    both, alone = run("kv-burst", tmp_path / "a"), run("kv-burst", tmp_path / "b", settings={"workload.senders": "all"})
    assert both["fabrics"]["roft"]["cases"]["all"]["completion_s"] == alone["fabrics"]["roft"]["completion_s"]


@pytest.mark.parametrize(
    ("scenario", "label", "settings", "cause", "not_the_cause"),
    [
        ("ecmp-collision", "roft", {}, "ECMP drew", "two ports"),
        ("ecmp-collision", "roft", {"fabrics.roft.oversubscription": 4}, "oversubscribed 4:1", "ECMP"),
        ("incast", "roft-bonded", {}, "two ports", "ECMP"),
        ("ecmp-collision", "zcube", {"workload.queue_pairs": 3}, "two ports", "Between switches"),
        ("ecmp-collision", "zcube", {"workload.background": {"streams": 8, "rate": "100G"}}, "two ports", "ECMP"),
    ],
)
def test_the_explanation_names_the_real_cause(tmp_path, scenario, label, settings, cause, not_the_cause):
    text = run(scenario, tmp_path, fabrics=[label], settings=settings)["fabrics"][label]["cases"]["main"]["explanation"]
    assert cause in text
    assert not_the_cause not in text


def test_incast_is_unavoidable(tmp_path):
    summary = run("incast", tmp_path, fabrics=["zcube", "roft"])
    assert slowdowns(summary) == pytest.approx({"zcube": 1, "roft": 1})
    assert summary["cases"]["main"]["finding"] == "No clear difference between zcube and roft."


def test_zcube_avoids_ecmp_collisions(tmp_path):
    summary = run("ecmp-collision", tmp_path)
    assert slowdowns(summary)["zcube"] == pytest.approx(1)
    assert summary["cases"]["main"]["winners"] == ["zcube"]
    assert summary["fabrics"]["roft"]["cases"]["main"]["hot_links"][0]["from"] == "leaf1"


def test_zcube_loses_the_transpose_sevenfold_and_says_so(tmp_path):
    summary = run("transpose", tmp_path)
    assert slowdowns(summary)["zcube"] == pytest.approx(7)
    assert "zcube" not in summary["cases"]["main"]["winners"]
    assert "7 times its rate by 7 transfers" in summary["fabrics"]["zcube"]["cases"]["main"]["explanation"]


def test_rank_0_senders_load_one_nic_in_eight(tmp_path):
    cases = run("kv-burst", tmp_path, fabrics=["roft"], settings={"workload.lengths": 1000, "workload.requests": 32})
    cases = cases["fabrics"]["roft"]["cases"]
    assert [cases[case]["imbalance"]["sending_nics"] for case in ("rank0", "all")] == pytest.approx([8, 1])


def test_one_nic_cannot_overload_the_links_behind_it(tmp_path):
    summary = run(flows_scenario(tmp_path, [f"0,g0,g{dst},1GB" for dst in range(16, 24)]), tmp_path / "out")
    assert summary["fabrics"]["zcube"]["cases"]["main"]["hot_links"] == []


def test_background_traffic_takes_its_rate_from_the_links(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g1,3GB"], "cluster: {gpus: 2, gpus_per_server: 1}\nfabrics: {r: roft}")
    settings = {"workload.background.streams": 2, "workload.background.rate": "100Gbps"}
    metrics = run(scenario, tmp_path / "out", settings=settings)["fabrics"]["r"]
    assert metrics["completion_s"]["mean"] == pytest.approx(0.08)
    assert metrics["ideal_s"]["mean"] == pytest.approx(0.08)
    with pytest.raises(zcube.InputError, match="background traffic alone fills"):
        run(scenario, tmp_path / "full", settings=settings | {"workload.background.rate": "400Gbps"})
    assert not (tmp_path / "full").exists()


def test_a_workload_that_never_leaves_its_servers(tmp_path):
    summary = run(flows_scenario(tmp_path, ["0,g0,g1,1GB"]), tmp_path / "out")
    assert summary["fabrics"]["roft"]["completion_s"]["mean"] is None
    assert "stayed inside its server" in (tmp_path / "out/report.html").read_text()


def test_earlier_results_are_replaced_only_when_asked_and_the_users_files_never(tmp_path):
    run("incast", tmp_path)
    (tmp_path / "roft/notes.txt").write_text("mine")
    before = (tmp_path / "summary.json").read_text()
    with pytest.raises(zcube.InputError, match="--overwrite"):
        run("incast", tmp_path)
    with pytest.raises(zcube.InputError, match="no such file"):
        run("incast", tmp_path, overwrite=True, settings={"workload.file": "absent.csv"})
    with pytest.raises(zcube.InputError, match="holds other files"):
        run("incast", tmp_path / "roft", overwrite=True)
    assert (tmp_path / "summary.json").read_text() == before

    run("incast", tmp_path, overwrite=True, fabrics=["zcube"])
    assert [file.name for file in (tmp_path / "roft").iterdir()] == ["notes.txt"]
    assert not (tmp_path / "roft-bonded").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_results_made_under_sudo_belong_to_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "4321")
    monkeypatch.setenv("SUDO_GID", "8765")
    run("incast", tmp_path / "new/deeper")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.rglob("*")} == {(4321, 8765)}
    assert tmp_path.stat().st_uid == 0


def test_names_from_the_users_files_stay_text_in_the_report(tmp_path):
    label = "_<b>$a$ & 布"
    settings = (
        THREE_FABRICS.replace("bonded", f"'{label}'") + "name: <script>alert(1)</script>\ndescription: '{{ 7*7 }}'"
    )
    run(flows_scenario(tmp_path, ["0,g0,g21,1GB"], settings), tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<script") == 1
    assert "<script>alert" not in page
    assert "<b>" not in page
    assert "{{ 7*7 }}" in page
    assert ">_&lt;b&gt;$a$ &amp; 布</text>" in page  # in the plot's legend


@pytest.mark.parametrize(
    ("gpus", "spec", "senders", "mean"),
    [
        (32, "roft,per_leaf=4", "rank0", 1.09),
        (32, "roft,per_leaf=4,nic_ports=2", "all", 1.54),
        (32, "zcube,per_switch=8", "rank0", 1.00),
        (32, "zcube,per_switch=8", "all", 1.41),
        (1024, "roft,per_leaf=32", "rank0", 1.84),
        (1024, "zcube,per_switch=64", "all", 1.77),
    ],
)
def test_one_burst_is_slowed_as_an_independent_model_found(gpus, spec, senders, mean):
    settings = {"cluster.gpus": gpus, "fabrics": {"only": spec}, "workload.senders": senders, "workload.requests": 4096}
    scenario = load_scenario("kv-burst", settings | {"workload.lengths": 1000, "workload.load": 0.05})
    outcomes = simulate(make_jobs(scenario)[senders]["only"]).outcomes
    alone_s = 8 * outcomes[0].transfer.size_bytes / 400e9
    assert sum(outcome.completion_s for outcome in outcomes) / 4096 / alone_s == pytest.approx(mean, rel=0.03)

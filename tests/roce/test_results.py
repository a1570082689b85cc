"""The roce engine as users meet it: its settings, its files and its report."""

import json
import os

import pytest
from scapy.utils import RawPcapReader

import zcube
from tests.helpers import flows_scenario, read_csv, zcube_in_process
from tests.roce.runs import PROFILES
from zcube.scenarios.loader import builtin_names
from zcube.testbed.model.roce_settings import Roce, RoceSettings, profiles, resolve

FUNNEL = """
engine: roce
cluster: {gpus: 8, gpus_per_server: 1}
fabrics: {f: 'roft,per_leaf=4,oversubscription=4'}
"""
# g0 and g1 cross the spine. Only g0 goes to g7, which three of its neighbours flood.
FLOOD = [*(f"0,g{src},g7,50MB" for src in (0, 4, 5, 6)), "0.001,g1,g4,20MB"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("dcqcn") / "out"
    return out, zcube.run("dcqcn", out=out)


def test_the_summary_has_queues_pauses_and_settings(demo):
    out, summary = demo
    for label, fabric in summary["fabrics"].items():
        ports = read_csv(out / label / "ports.csv")
        assert fabric["lossless"]
        assert fabric["real_queue_depths"]
        assert fabric["peak_queue_bytes"] == max(int(port["peak_queued_bytes"]) for port in ports) > 500_000
        assert fabric["pause_frames"] == sum(int(port["pauses"]) for port in ports)
        assert fabric["cases"]["main"]["roce"]["shortcut_share"] == 0
    assert summary["fabrics"]["pfc-only"]["pause_frames"] > 0
    assert summary["fabrics"]["pfc-only"]["cnps"] is None
    assert summary["fabrics"]["hpcc"]["roce"]["values"]["kmin"] == 1_600_000
    assert "buffer" in summary["fabrics"]["connectx"]["roce"]["assumed"]
    page = (out / "report.html").read_text()
    for part in ("Queues and rates over time", "Depths are in real bytes", "have no source, and are assumed"):
        assert part in page


def test_rates_add_up_to_each_transfers_bytes(demo):
    out, _ = demo
    rates = read_csv(out / "connectx/rates.csv")
    for transfer in read_csv(out / "connectx/transfers.csv"):
        own = [row for row in rates if row["id"] == transfer["id"]]
        bits = sum(int(row["delivered_bps"]) * (float(row["end_s"]) - float(row["start_s"])) for row in own)
        assert bits / 8 == pytest.approx(int(transfer["bytes"]), rel=1e-4)
        assert min(int(row["allowed_bps"]) for row in own[:-1]) < 100e9


def test_the_stored_scenario_gives_the_same_bytes_without_root(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    settings = {"roce": {"profile": "hpcc", "rai": "1.5G", "byte_counter": 0, "kmin": "1MB"}}
    zcube.run(flows_scenario(tmp_path, FLOOD, FUNNEL), out=tmp_path / "a", settings=settings)
    zcube.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b")
    zcube.run(tmp_path / "a/scenario.yaml", out=tmp_path / "c", settings={"roce.seed": 1})
    first, again, other = (
        {file.name: file.read_bytes() for file in (tmp_path / name / "f").iterdir()} for name in "abc"
    )
    assert first == again
    assert first["transfers.csv"] != other["transfers.csv"]


def test_pfc_alone_has_a_victim_and_dcqcn_spares_it(tmp_path):
    fabrics = {name: f"roft,per_leaf=4,oversubscription=4,congestion_control={name}" for name in ("none", "dcqcn")}
    settings = {"fabrics": fabrics, "workload.queue_pairs": 1, "roce.profile": "hpcc"}
    summary = zcube.run(flows_scenario(tmp_path, FLOOD, FUNNEL), out=tmp_path / "out", settings=settings)
    alone, controlled = (fabric["cases"]["main"]["pfc"] for fabric in summary["fabrics"].values())
    assert [(victim["src"], victim["root"]) for victim in alone["victims"]] == [("g1", "leaf2 → g7")]
    assert controlled["victims"] == []
    with RawPcapReader(str(tmp_path / "out/none/pauses.pcap")) as capture:
        assert len(list(capture)) == 2 * alone["pauses"]


def test_a_fabrics_own_settings_add_to_the_scenarios(tmp_path):
    head = FUNNEL.replace("{f: ", "{own: {type: zcube, per_switch: 4, roce: {kmax: 2MB}}, f: ")
    scenario = flows_scenario(tmp_path, ["0,g0,g7,1kB"], head + "roce: {profile: SimAI, kmin: 1MB}")
    own, shared = zcube.run(scenario, out=tmp_path / "out")["fabrics"].values()
    assert [own["roce"]["values"][key] for key in ("kmin", "kmax", "mtu")] == [1e6, 2e6, 9000]
    assert shared["roce"]["overridden"] == ["kmin"]
    assert "headers and latency" in own["cases"]["main"]["explanation"]
    assert "avoidable" not in own["cases"]["main"]["explanation"]


def test_a_value_can_be_swept(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g4,g7,50MB", "0,g5,g7,50MB"], FUNNEL + "roce: {kmax: 10MB}")
    zcube.sweep(scenario, {"roce.kmin": ["100kB", "5MB"]}, seeds=1, out=tmp_path / "out", jobs=1)
    low, high = (float(row["peak_queue_bytes"]) for row in read_csv(tmp_path / "out/sweep.csv"))
    assert low < 5e6 < high


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("roce.kmin=2MB", "kmin (2 MB) is above kmax (1.5 MB)"),
        ("roce.headroom=10kB", "is less than can still arrive after a pause at 400 Gb/s"),
        ("roce.buffer=1MB", "no shared pool"),
        ("roce.profile=conectx", "did you mean 'connectx'"),
        ("roce.kmn=1kB", "did you mean 'kmin'"),
        ("roce.pmax=20", "roce.pmax: should be less than or equal to 1"),
        ("roce.alpha_timer_us=0", "roce.alpha_timer_us"),
        ("roce.byte_counter=100", "less than one packet"),
        ("roce.rai=50", "has no unit"),
        ("roce=hpcc", "expected keys and values"),
        ("congestion_control=dctcp", "has no dctcp"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, setting, message):
    done = zcube_in_process("run", "incast", "--engine", "roce", "--set", setting, "--out", tmp_path / "out")
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_engine_says_that_it_ignores_the_emulators_buffer(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g7,1kB"], FUNNEL + "buffer: 20kB")
    done = zcube_in_process("run", scenario, "--json", cwd=tmp_path)
    assert "set roce.buffer" in json.loads(done.stdout)["remarks"][0]


def test_another_engine_says_that_it_ignores_the_settings(tmp_path):
    done = zcube_in_process("run", "incast", "--engine", "fluid", "--set", "roce.kmin=1kB", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["remarks"] == ["On the fluid engine, the settings under `roce` have no effect."]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_gives_each_value_once(profile):
    keys = [key for group in profiles()[profile] for key in group["values"]]
    assert sorted(keys) == sorted(name for name, field in Roce.model_fields.items() if field.is_required())
    assert resolve(RoceSettings(profile=profile)).kmax > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in builtin_names() if not name.startswith("kv-burst-")])
def test_every_built_in_scenario_runs(tmp_path, name):
    summary = zcube.run(name, engine="roce", out=tmp_path / "out")
    for fabric in summary["fabrics"].values():
        assert fabric["completed"] + fabric["cut_off"] == fabric["transfers"] > 0
        assert fabric["drops"] == 0 or not fabric["lossless"]

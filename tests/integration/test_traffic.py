"""Real traffic and its measurement. No test here checks speed; the benchmarks do that."""

import json

import pytest

import zcube
from tests.helpers import flows_scenario, read_csv, zcube_command
from zcube.engines.emulated import capacity
from zcube.engines.registry import find_emulated_engine

pytestmark = pytest.mark.integration

SMALL = "cluster: {gpus: 16, gpus_per_server: 2}\nfabrics: {z: 'zcube,per_switch=4'}\n"
INCAST = [f"0,g{src},g15,1GB" for src in range(12)]


@pytest.mark.core_full
def test_an_incast_queues_on_the_last_hop_and_the_small_transfer_ends_first(tmp_path):
    scenario = flows_scenario(tmp_path, [*INCAST, "0,g12,g15,50MB"], SMALL + "scale: {rate: 100000, stretch: 20}")
    metrics = zcube.run(scenario, out=tmp_path / "out")["fabrics"]["z"]["cases"]["main"]
    assert [link["to"] for link in metrics["hot_links"][:2]] == ["g15", "g15"]
    assert 10 * 9014 < metrics["hot_links"][0]["peak_queued_bytes"] <= 13 * (32_767 + 400)
    transfers = read_csv(tmp_path / "out/z/transfers.csv")
    assert min(transfers, key=lambda row: float(row["completion_s"]))["src"] == "g12"
    samples = read_csv(tmp_path / "out/z/queues.csv")
    assert (
        max(int(row[metrics["hot_links"][0]["port"]]) for row in samples)
        == metrics["hot_links"][0]["peak_queued_bytes"]
    )


def test_a_small_buffer_drops_frames_and_every_byte_still_arrives(tmp_path):
    scenario = flows_scenario(tmp_path, INCAST, SMALL + "buffer: 100kB\nscale: {rate: 20000, stretch: 5}")
    metrics = zcube.run(scenario, out=tmp_path / "out")["fabrics"]["z"]
    assert metrics["completed"] == 12
    assert min(metrics["drops"], metrics["retransmissions"]) > 0
    assert max(int(row["peak_queued_bytes"]) for row in read_csv(tmp_path / "out/z/ports.csv")) <= 100_000


@pytest.mark.slow
def test_hundreds_of_transfers_at_once(tmp_path):
    rows = [f"0,g{src},g{(src + step) % 32},200MB" for src in range(32) for step in range(8, 20)]
    scenario = flows_scenario(tmp_path, rows, "fabrics: {z: zcube}\nscale: {rate: 40000, stretch: 30}")
    metrics = zcube.run(scenario, out=tmp_path / "out")["fabrics"]["z"]
    assert metrics["completed"] == 384
    assert metrics["drops"] == 0


def test_background_streams_are_real_traffic_on_their_own_paths(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g5,10GB"], SMALL + "scale: {rate: 20000, stretch: 10}")
    settings = {"workload.background": {"streams": 3, "rate": "50Gbps"}}
    used = {}
    for engine in ("ovs", "fluid"):
        zcube.run(scenario, engine=engine, out=tmp_path / engine, settings=settings)
        used[engine] = {row["port"] for row in read_csv(tmp_path / engine / "z/ports.csv") if float(row["load"]) > 0.05}
    assert used["ovs"] == used["fluid"]
    assert len(used["ovs"]) > 6


@pytest.mark.slow
def test_a_gross_overload_is_degraded_is_not_retried_and_fails_strict(tmp_path):
    scenario = flows_scenario(tmp_path, INCAST, SMALL)
    done = zcube_command("run", scenario, "--set", "scale.rate=2", "--strict", "--out", tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert done.returncode == 1
    assert summary["fabrics"]["z"]["fidelity"]["verdict"] == "degraded"
    assert summary["cases"]["main"]["retry"] is None
    for shown in (done.stdout, (tmp_path / "out/report.html").read_text()):
        assert "waited for the machine" in shown
        assert "scale.rate" in shown


@pytest.mark.slow
def test_transfers_too_small_to_time_are_reported(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g9,10GB", *(f"0,g{src},g15,1kB" for src in range(3))], SMALL)
    summary = zcube.run(scenario, engine="linux", out=tmp_path / "out")
    assert "3 of 4 transfers shrank to too few frames to be timed" in summary["fabrics"]["z"]["fidelity"]["reasons"]


def test_a_run_that_would_take_days_is_refused(tmp_path):
    with pytest.raises(zcube.InputError, match="days"):
        zcube.run("incast", out=tmp_path / "out", settings={"scale": {"rate": 1000, "stretch": 1e12}})


def test_a_degraded_run_is_retried_once_with_one_slower_scale_for_all(tmp_path, monkeypatch):
    monkeypatch.setenv("ZCUBE_CACHE", str(tmp_path / "cache"))
    measured = find_emulated_engine("linux").measure_capacity()
    assert capacity.cached_capacity("linux") == measured
    # Pretend that the calibration came from a far faster machine, so that this one cannot keep up.
    (file,) = (tmp_path / "cache").iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"lone_frames_per_s": 1e9, "total_hops_per_s": 1e9}))
    rows = [f"{turn},g{src},g{src + 8},10GB" for turn in range(4) for src in range(8)]
    scenario = flows_scenario(tmp_path, rows, SMALL.replace("'}", "', r: roft}") + "scale: {stretch: 0.001}")
    done = zcube_command("run", scenario, "--engine", "linux", "--json", "--out", tmp_path / "out")
    summary = json.loads(done.stdout)
    assert done.stderr.count("Retrying") == 1
    first = summary["cases"]["main"]["retry"]["scale"]
    scales = [fabric["cases"]["main"]["scale"] for fabric in summary["fabrics"].values()]
    assert scales == [{"rate": 2 * first["rate"], "stretch": 2 * first["stretch"]}] * 2


def test_the_shell_traces_pings_and_survives_a_mistake():
    script = "trace g0 g99\ntrace g0 g3\ng0 ping -c 1 g3\npingall\nsh ovs-ofctl dump-flows leaf1\n"
    script += "iperf g1 g2\nlink g0 leaf1 down\ntrace g0 g2\nexit\n"
    done = zcube_command("shell", "zcube,gpus=4,per_switch=2,gpus_per_server=1", input=script)
    assert done.returncode == 0
    for expected in (
        "no GPU 'g99'",
        "g0 → leaf1 → leaf4 → g3",
        "g0 → leaf2 → leaf3 → g3",
        "1 received",
        "12/12",
        "nw_dst",
        "g1 → leaf2 → leaf1 → g2  ",
        "g0 → lost",
        "g0 → leaf2 → leaf1 → g2  (out of",
    ):
        assert expected in done.stdout + done.stderr


@pytest.mark.slow
def test_the_doctor_measures_a_link_with_iperf3():
    checks = {check["name"]: check for check in json.loads(zcube_command("doctor", "--json").stdout)["checks"]}
    assert [checks[name]["status"] for name in ("root", "programs", "libraries", "iperf3", "namespaces")] == ["ok"] * 5
    assert checks["shaped link"]["detail"].startswith("iperf3 measured")

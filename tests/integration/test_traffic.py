"""Real traffic and its measurement. No test here checks speed; the benchmarks do that."""

import itertools
import json
import os
from unittest import mock

import pytest

import zcube
from tests.helpers import flows_scenario, read_csv, zcube_command
from zcube.controllers.policies.registry import make_policy
from zcube.engines.emulated import capacity
from zcube.engines.registry import find_emulated_engine
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.job import Job
from zcube.testbed.model.playback import Playback
from zcube.testbed.model.scale import Scale
from zcube.testbed.model.workload import NamedWorkload, Transfer
from zcube.traffic.sockets.queue_pairs import Pool
from zcube.traffic.sockets.sender import SocketCarrier
from zcube.traffic.workloads.common.schedule import Schedule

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


@pytest.mark.slow
def test_only_the_degraded_fabric_is_retried_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("ZCUBE_CACHE", str(tmp_path / "cache"))
    measured = find_emulated_engine("linux").measure_capacity()
    assert capacity.cached_capacity("linux") == measured
    # Pretend that the calibration came from a far faster machine, so that this one cannot keep up.
    (file,) = (tmp_path / "cache").iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"lone_frames_per_s": 1e9, "total_hops_per_s": 1e9}))
    rows = [f"{turn},g{src},g{src + 8},10GB" for turn in range(4) for src in range(8)]
    # The second fabric's NICs are so slow that it has no reason to fall behind.
    fabrics = SMALL.replace("'}", "', r: 'roft,nic=50Mbps'}")
    scenario = flows_scenario(tmp_path, rows, fabrics + "scale: {stretch: 0.001}")
    done = zcube_command("run", scenario, "--engine", "linux", "--json", "--out", tmp_path / "out")
    summary = json.loads(done.stdout)
    (retry,) = summary["cases"]["main"]["retries"]
    retried, kept = (fabric["cases"]["main"]["scale"] for fabric in summary["fabrics"].values())
    assert done.stderr.count("Retrying") == 1
    assert retry == summary["cases"]["main"]["retry"]
    assert retry["fabric"] == "z"
    assert kept == retry["scale"]
    assert retried["rate"] >= 2 * kept["rate"]
    assert retried["stretch"] / retried["rate"] == pytest.approx(kept["stretch"] / kept["rate"])


@pytest.mark.parametrize(
    ("engine", "size", "mtu", "window_frames"),
    [
        pytest.param("linux", "500MB", 21_000, 3, marks=pytest.mark.slow),
        pytest.param("linux", "900MB", 43_000, 3, marks=pytest.mark.slow),
        pytest.param("ovs", "1400MB", 65_000, 4, marks=pytest.mark.core_full),
    ],
)
def test_large_frames_keep_a_fixed_window_and_every_byte_is_counted(tmp_path, engine, size, mtu, window_frames):
    rows = [f"0,g{src},g15,{size}" for src in range(2)]
    scenario = flows_scenario(tmp_path, rows, SMALL + "scale: {rate: 5000, stretch: 50}")
    run = zcube.run(scenario, engine=engine, out=tmp_path / "out")["fabrics"]["z"]["cases"]["main"]
    last_hops = [row for row in read_csv(tmp_path / "out/z/ports.csv") if row["peer"] == "g15"]
    assert run["mtu"] == mtu
    assert run["retransmissions"] == 0
    for port in last_hops:
        assert int(port["emulated_bytes"]) == int(size.removesuffix("MB")) * 10_000
        # Older kernels send some short frames. The mean is still above the next smaller size.
        assert int(port["emulated_bytes"]) / int(port["frames"]) > 0.7 * mtu
        assert int(port["peak_queued_bytes"]) <= 2 * (window_frames + 0.2) * mtu


def carry_with_room_for_three(caller):
    policy = make_policy(build_fabric("zcube,gpus=4,per_switch=2,gpus_per_server=1"))
    emulator = find_emulated_engine("linux").build(policy, LinkModel(rate_scale=1000))
    pairs = list(itertools.permutations(range(4), 2))
    schedule = Schedule(tuple((100.0 * n, Transfer(n, *pair, 50_000)) for n, pair in enumerate(pairs)))
    job = Job(policy, (NamedWorkload(schedule, queue_pairs=2),), seed=1, nvlink_bps=1)
    before = len(os.listdir("/proc/self/fd"))
    with mock.patch.object(machine, "most_connections", return_value=3):
        pool = Pool(emulator)
    pool.prepare({route: 1 for pair in pairs for route in policy.candidates(*pair)})
    outcomes = Playback(job, SocketCarrier(pool, Scale(1, 1), lambda: None, patience_s=30, skip_idle=True)).run()
    return [outcome.completion_s for outcome in outcomes], len(os.listdir("/proc/self/fd")) - before


def test_a_run_with_more_connections_than_file_descriptors_closes_idle_ones():
    times_s, opened = Sandbox().run(carry_with_room_for_three)
    assert len(times_s) == 12
    assert all(times_s)
    assert opened <= 2 * 3 + 2  # the connections' ends, the payload and epoll


def test_the_shell_traces_pings_and_survives_a_mistake():
    script = "trace g0 g99\ntrace g0 g3\ng0 ping -c 1 g3\npingall\nsh ovs-ofctl dump-flows leaf1\n"
    script += "iperf g1 g2\nlink g0 leaf1 down\ntrace g0 g2\n"
    script += "g1 ip link set g1-eth0 down\ntrace g1 g3\nexit\n"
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
        "g1 → lost",
        "g0 → leaf2 → leaf1 → g2  (out of",
    ):
        assert expected in done.stdout + done.stderr
    assert "g0 → lost" not in done.stdout  # `link` is `fail`, so g0 no longer uses that port


@pytest.mark.slow
def test_the_doctor_measures_a_link_with_iperf3():
    checks = {check["name"]: check for check in json.loads(zcube_command("doctor", "--json").stdout)["checks"]}
    assert [checks[name]["status"] for name in ("root", "programs", "libraries", "iperf3", "namespaces")] == ["ok"] * 5
    assert checks["shaped link"]["detail"].startswith("iperf3 measured")

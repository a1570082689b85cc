import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import zcube
from tests.helpers import ZCUBE, flows_scenario, read_csv, zcube_command, zcube_in_process
from zcube.studies.sweeps.points import parse_seeds, parse_values
from zcube.testbed.statistics.summaries import sample_interval

LONG = ["sweep", "serving", "--engine", "fluid", "--vary", "workload.load=0.2:0.8:0.2", "--seeds", "4"]


def finished(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("points/*/summary.json")}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def start(stack, *command):
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def uninterrupted_csv(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    assert zcube_command(*LONG, "--out", out, "--jobs", 1).returncode == 0
    return (out / "sweep.csv").read_text()


def test_values_and_seeds_are_parsed_as_people_type_them():
    assert parse_values("0.1:0.3:0.1") == ["0.1", "0.2", "0.3"]
    assert parse_values("100G, 200G") == parse_values("[100G,200G]") == ["100G", "200G"]
    assert parse_values("'zcube,per_switch=8',null,[a,b]") == ["zcube,per_switch=8", None, ["a", "b"]]
    assert parse_seeds("4") == 4
    assert parse_seeds("4,") == [4]
    assert parse_seeds("1-3,9") == [1, 2, 3, 9]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary cluster.nic=100G --vary cluster.nic=200G", "varied twice"),
        ("--vary cluster.nic=100G --vary Cluster.NIC=200G", "varied twice"),
        ("--vary cluster.nic=100G --set Cluster.NIC=200G", "both set and varied"),
        ("--vary Engine=fluid,ovs", "both set and varied"),
        ("--vary fabrics.zcube.cables=1,2 --vary fabrics.zcube=zcube", "would undo fabrics.zcube.cables"),
    ],
)
def test_keys_that_would_undo_each_other_are_refused(tmp_path, options, message):
    done = zcube_in_process("sweep", "incast", "--engine", "fluid", *options.split(), cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_row_is_what_the_same_run_gives_alone_and_a_band_is_over_the_seeds(tmp_path):
    vary = {"workload.load": [0.3, 0.9], "cluster.nic": ["100G", "400G"]}
    summary = zcube.sweep("kv-burst", vary, engine="fluid", seeds=[4, 7], out=tmp_path / "sweep")
    rows = read_csv(tmp_path / "sweep/sweep.csv")
    assert len(rows) == 2 * 2 * 2 * 2 * 3
    wanted = {"workload.load": "0.9", "cluster.nic": "100G", "case": "all", "fabric": "roft"}
    means_s = [float(row["completion_mean_s"]) for row in rows if wanted.items() <= row.items()]
    alone = zcube.run("kv-burst", engine="fluid", seed=7, out=tmp_path / "run", settings=dict(list(wanted.items())[:2]))
    assert means_s[1] == pytest.approx(alone["fabrics"]["roft"]["cases"]["all"]["completion_s"]["mean"])
    (dot,) = (
        dot
        for dot in summary["curves"]
        if wanted.items() <= (dot["settings"] | {k: dot[k] for k in ("case", "fabric")}).items()
    )
    assert dot["completion_mean_s"]["ci95"] == pytest.approx(sample_interval(means_s))
    assert (tmp_path / "sweep/sweep.html").read_text().count("<svg") == 2 * 4


def test_points_are_reused_until_an_input_file_changes_and_labels_stay_text(tmp_path):
    def sweep(size, rates):
        scenario = flows_scenario(tmp_path, [f"0,g0,g9,{size}"], "fabrics: {'=1+1<b>': zcube}")
        zcube.sweep(scenario, {"cluster.nic": rates}, engine="fluid", seeds=1, out=tmp_path / "out")
        return [(row["fabric"], float(row["completion_max_s"])) for row in read_csv(tmp_path / "out/sweep.csv")]

    sweep("1GB", ["100G"])
    before = finished(tmp_path / "out")
    assert sweep("1GB", ["100G", "400G"]) == [("'=1+1<b>", 0.08), ("'=1+1<b>", 0.02)]
    assert before.items() < finished(tmp_path / "out").items()
    assert sweep("2GB", ["100G"]) == [("'=1+1<b>", 0.16)]
    assert "<b>" not in (tmp_path / "out/sweep.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_sweep_resumes_after_an_interruption_and_repeats_nothing(tmp_path, uninterrupted_csv, signal_number):
    with ExitStack() as stack:
        process = start(stack, *ZCUBE, *LONG, "--out", tmp_path, "--jobs", 2)
        wait_for(lambda: finished(tmp_path))
        process.send_signal(signal_number)
        assert process.wait() != 0
    before = finished(tmp_path)
    assert len(before) < 16
    assert f"of which {16 - len(before)} to run" in zcube_command(*LONG, "--out", tmp_path, "--jobs", 1).stderr
    assert before.items() < finished(tmp_path).items()
    assert (tmp_path / "sweep.csv").read_text() == uninterrupted_csv


def start_cluster(stack, folder, threads=1):
    """A scheduler and two workers, all on loopback."""
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    file = folder / "scheduler.json"
    start(stack, *dask, "scheduler", *local, "--no-dashboard", "--port", 0, "--scheduler-file", file)
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    options = ["--no-dashboard", "--no-nanny", "--nthreads", threads, "--local-directory", folder]
    workers = [start(stack, *dask, "worker", address, *local, *options) for _ in range(2)]
    from distributed import Client

    client = stack.enter_context(Client(address))
    client.wait_for_workers(2, timeout=120)
    return address, workers, client


@pytest.mark.slow
def test_a_dask_cluster_finishes_the_sweep_although_a_worker_is_killed_halfway(tmp_path, uninterrupted_csv):
    with ExitStack() as stack:
        address, workers, client = start_cluster(stack, tmp_path)
        sweep = start(stack, *ZCUBE, *LONG, "--out", tmp_path / "out", "--scheduler", address)
        wait_for(lambda: len(finished(tmp_path / "out")) >= 4)
        assert all(client.processing().values())
        workers[0].kill()
        assert sweep.wait(120) == 0
    assert (tmp_path / "out/sweep.csv").read_text() == uninterrupted_csv


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--vary workload.lod=1,2", 2, "did you mean 'load'"),
        ("--vary workload.load=0.5,fast", 2, "workload.load=fast: "),
        ("--vary workload.decode.tp=1,3", 2, "decode.tp=3 does not divide"),
        ("--vary workload.load=1,1", 2, "different values"),
        ("--vary workload.load=1:1000:1 --vary workload.burst=1:1000:1", 2, "3,000,000 points"),
        ("--seeds 5-1", 2, "how many"),
        ("--metric ttft_p99", 2, "did you mean 'ttft_p99_s'"),
    ],
)
def test_a_wrong_grid_is_refused_before_anything_runs(tmp_path, arguments, status, message):
    done = zcube_command("sweep", "serving", "--engine", "fluid", *arguments.split(), cwd=tmp_path)
    assert done.returncode == status
    assert done.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []
    assert message in done.stderr


def test_overload_and_settings_that_do_nothing_are_pointed_out(tmp_path):
    vary = {"workload.load": [0.3, 1.5], "workload.burst": [2, 4]}
    summary = zcube.sweep("serving", vary, engine="fluid", fabrics="zcube", seeds=1, out=tmp_path)
    assert [dot["overloaded"] for dot in summary["curves"]] == [0, 0, 1, 1]
    assert summary["remarks"] == ["workload.burst changed nothing; another setting may override it."]

"""However a run ends, nothing is left behind and nothing that had finished is lost."""

import json
import os
import re
import signal
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.helpers import ZCUBE, flows_scenario, read_csv, zcube_command
from tests.integration.processes import find, processes, wait_for

pytestmark = pytest.mark.integration

# The second fabric is a thousand times slower, so a run stays in it for as long as a test needs.
SETTINGS = """
cluster: {gpus: 4, gpus_per_server: 1}
scale: {rate: 1000, stretch: 0.1}
buffer: 50kB
fabrics: {quick: 'zcube,per_switch=2', slow: 'zcube,per_switch=2,nic=400Mbps'}
"""
FLOWS = ["0,g0,g3,10kB", "0,g1,g2,100GB", "5000,g2,g0,1GB"]


def on_host(mark, host, *command):
    """Run a command on one of the run's hosts, whose namespace is a file that only the run's processes see."""
    namespace = f"/proc/{find(mark, 'ovsdb-server')}/root/run/netns/{host}"
    return subprocess.run(["nsenter", f"--net={namespace}", *command], capture_output=True, text=True)


def machine_state():
    sysctls = (
        "net/core/wmem_max",
        "net/core/netdev_max_backlog",
        "net/ipv4/neigh/default/gc_thresh3",
        "kernel/pty/max",
    )
    sysctls += ("fs/file-max", "net/ipv4/ip_forward", "net/ipv4/tcp_window_scaling")
    return (
        sorted(os.listdir("/sys/class/net")),
        Path("/proc/self/mounts").read_text(),
        [Path("/proc/sys", name).read_text() for name in sysctls],
    )


@contextmanager
def running(folder):
    before, mark = machine_state(), uuid.uuid4().hex
    command = [*ZCUBE, "run", flows_scenario(folder, FLOWS, SETTINGS), "--out", folder / "out"]
    with subprocess.Popen(command, env=os.environ | {"RUN_MARK": mark}, stderr=subprocess.PIPE, text=True) as run:
        try:
            yield run, mark
            run.wait(60)
        finally:
            run.kill()
    if run.returncode != -signal.SIGKILL:
        assert processes(mark) == {}
    wait_for(lambda: not processes(mark))
    assert machine_state() == before


def wait_for_traffic_on_the_slow_fabric(folder, mark):
    wait_for((folder / "out/summary.json").exists)

    def under_way():
        devices = on_host(mark, "g2", "cat", "/proc/net/dev").stdout.splitlines()[2:]
        return any(int(line.split()[1]) > 40_000 for line in devices)

    wait_for(under_way)


def check_partial_results(folder, status):
    summary = json.loads((folder / "out/summary.json").read_text())
    quick, slow = summary["fabrics"]["quick"], summary["fabrics"]["slow"]
    assert summary["status"] == status
    assert quick["completed"] == 3
    assert slow["transfers"] == 3
    assert slow["completed"] == 1
    assert slow["completion_s"]["mean"] is None
    assert slow["fidelity"]["verdict"] is None
    assert [bool(row["completion_s"]) for row in read_csv(folder / "out/slow/transfers.csv")] == [True, False, False]
    assert "2 of 3 transfers did not finish" in (folder / "out/report.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_what_finished_and_counts_what_did_not(tmp_path, number):
    with running(tmp_path) as (run, mark):
        wait_for_traffic_on_the_slow_fabric(tmp_path, mark)
        run.send_signal(number)
        assert run.stderr.read().endswith("zcube: interrupted\n")
    assert run.returncode == 128 + number
    check_partial_results(tmp_path, "interrupted")


def test_a_killed_run_keeps_the_finished_fabric(tmp_path):
    with running(tmp_path) as (run, mark):
        wait_for_traffic_on_the_slow_fabric(tmp_path, mark)
        run.kill()
    shown = json.loads(zcube_command("report", tmp_path / "out", "--json").stdout)
    assert "did not get to its end" in zcube_command("report", tmp_path / "out").stdout
    assert shown["status"] == "running"
    assert shown["fabrics"]["quick"]["completed"] == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("stage", ["launcher", "ovsdb-server"])
def test_a_signal_during_the_build_leaves_nothing(tmp_path, number, stage):
    with running(tmp_path) as (run, mark):
        wait_for(lambda: find(mark, stage))
        run.send_signal(number)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode in (128 + number, -number)


@pytest.mark.parametrize(
    ("process", "name"),
    [
        ("zcube.controllers.openflow.app", "the controller"),
        ("ovs-vswitchd", "ovs-vswitchd"),
        pytest.param("ovsdb-server", "ovsdb-server", marks=pytest.mark.slow),
    ],
)
def test_a_dying_daemon_ends_the_run_and_is_named(tmp_path, process, name):
    with running(tmp_path) as (run, mark):
        wait_for_traffic_on_the_slow_fabric(tmp_path, mark)
        os.kill(find(mark, process), signal.SIGKILL)
        assert re.search(f"slow: {name}( [2-4])? died", run.stderr.read().splitlines()[-1])
    assert run.returncode == 3
    check_partial_results(tmp_path, "failed")


def test_a_controller_that_dies_before_it_has_programmed_the_switches(tmp_path):
    with running(tmp_path) as (run, mark):
        os.kill(wait_for(lambda: find(mark, "zcube.controllers.openflow.app")), signal.SIGKILL)
        assert "quick: the controller died" in run.stderr.read()
    assert run.returncode == 3
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_fabric_that_stops_forwarding_does_not_hang_the_run(tmp_path):
    with running(tmp_path) as (run, mark):
        wait_for_traffic_on_the_slow_fabric(tmp_path, mark)
        for port in ("g2-eth0", "g2-eth1"):
            on_host(mark, "g2", "ip", "link", "set", port, "down").check_returncode()
        assert "nothing arrived" in run.stderr.read()
    check_partial_results(tmp_path, "failed")

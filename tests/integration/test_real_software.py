"""Users' programs and Mooncake's transfer engine on the hosts."""

import importlib.util
import json
import os
import signal
import subprocess
import uuid

import pytest
import yaml

import zcube
from tests.helpers import ROOT, ZCUBE, read_csv, skip_outside_ci, zcube_command
from tests.integration.processes import processes, wait_for
from zcube.controllers.policies.registry import make_policy
from zcube.engines.registry import find_emulated_engine
from zcube.results.run import Run
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.measurements import Fault
from zcube.traffic.sockets.mooncake import processes as mooncake_processes
from zcube.traffic.sockets.mooncake.processes import MooncakeProcesses

pytestmark = pytest.mark.integration

TINY = {
    "engine": "linux",
    "cluster": {"gpus": 4, "gpus_per_server": 1},
    "fabrics": {"z": "zcube,per_switch=2"},
    "scale": {"rate": 20_000},
}


def program_scenario(folder, **workload):
    (folder / "s.yaml").write_text(yaml.safe_dump(TINY | {"workload": {"type": "program", **workload}}))
    return folder / "s.yaml"


def run_marked(*arguments):
    """Run a command, and check that it leaves no process behind."""
    mark = uuid.uuid4().hex
    done = zcube_command(*arguments, "--trust", env=os.environ | {"RUN_MARK": mark})
    assert processes(mark) == {}
    return done


def test_the_example_sends_over_both_ports_and_its_bytes_are_counted(tmp_path):
    settings = {"scale.rate": 10_000}
    summary = zcube.run(ROOT / "examples/ring.yaml", fabrics=["zcube"], settings=settings, out=tmp_path, trust=True)
    run = summary["fabrics"]["zcube"]["cases"]["main"]
    ranks, ports = (read_csv(tmp_path / "zcube" / name) for name in ("programs.csv", "ports.csv"))
    assert run["program"]["succeeded"] == 8
    assert run["program"]["time_s"] == pytest.approx(run["program"]["wall_s"] / 10_000)
    assert run["fidelity"]["verdict"]
    assert [row["output"] for row in ranks] == [f"{row['gpu']} got 2,000,000 bytes" for row in ranks]
    sent = {row["port"]: int(row["bytes"]) for row in ports if row["tier"] == "nic" and int(row["bytes"])}
    assert set(sent) == {f"{row['gpu']}-eth{port}" for row in ranks for port in (0, 1)}
    assert all(size == pytest.approx(1_000_000, rel=0.02) for size in sent.values())
    assert read_csv(tmp_path / "zcube/queues.csv")
    assert (tmp_path / "inputs/ring.py").exists()
    with pytest.raises(zcube.InputError, match=r"would run .*ring.py.*--trust"):
        zcube.rerun(tmp_path, out=tmp_path / "again")


def test_each_host_is_told_its_rank_addresses_and_peers(tmp_path):
    script = 'echo "=$ZCUBE_RANK/$ZCUBE_RANKS"; echo "$ZCUBE_ADDRESSES,$ZCUBE_PEERS,$ZCUBE_NIC_BPS,$PYTHONPATH"; ls $0'
    scenario = program_scenario(tmp_path, command=["sh", "-c", script, "s.yaml"], gpus="g3, g1")
    environment = os.environ | {"PYTHONPATH": "theirs"}
    assert zcube_command("run", scenario, "--trust", "--out", "out", cwd=tmp_path, env=environment).returncode == 0
    assert [row["output"].split("\\n") for row in read_csv(tmp_path / "out/z/programs.csv")] == [
        ["'=0/2", "10.0.0.4 10.64.0.4,10.0.0.4 10.64.0.2,20000000,theirs", "s.yaml"],
        ["'=1/2", "10.0.0.2 10.64.0.2,10.64.0.4 10.0.0.2,20000000,theirs", "s.yaml"],
    ]


@pytest.mark.parametrize(
    ("ending", "said", "status"),
    [
        ("exit 7", "rank 2 on g2 ended with status 7; its output ends: first | last", "7"),
        pytest.param("kill -SEGV $$", "rank 2 on g2 was killed by signal 11", "-11", marks=pytest.mark.slow),
        ("sleep 600", "rank 0 on g0 had not ended after 2 s (workload.timeout_s), nor had 3 others; its output", ""),
    ],
)
def test_a_program_that_crashes_or_hangs_fails_its_run_with_its_output(tmp_path, ending, said, status):
    script = f'setsid sleep 600 & echo first; echo last >&2; [ "$ZCUBE_RANK" = 2 ] || sleep 600; {ending}'
    scenario = program_scenario(tmp_path, command=["sh", "-c", script], timeout_s=2)
    done = run_marked("run", scenario, "--out", tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    crashed = read_csv(tmp_path / "out/z/programs.csv")[2]
    assert done.returncode == 3
    assert said in done.stderr.splitlines()[-1]
    assert summary["status"] == "failed"
    assert summary["fabrics"]["z"]["cases"]["main"]["program"]["time_s"] is None
    assert crashed["status"] == status
    assert said in (tmp_path / "out/report.html").read_text()
    assert crashed["output"] == "first\\nlast"


@pytest.mark.slow
def test_a_program_that_is_missing_or_prints_without_end(tmp_path):
    missing = run_marked("run", program_scenario(tmp_path, command="no-such-program"), "--out", tmp_path / "a")
    assert "rank 0 on g0 cannot be started: no-such-program: No such file" in missing.stderr
    chatty = run_marked("run", program_scenario(tmp_path, command="yes", timeout_s=1), "--out", tmp_path / "b")
    assert "had not ended" in chatty.stderr
    assert (tmp_path / "b/z/programs.csv").stat().st_size < 200_000


@pytest.mark.slow
def test_an_executable_can_be_run_again_from_its_results(tmp_path):
    (file := tmp_path / "hello").write_text("#!/bin/sh\necho hello\n")
    file.chmod(0o755)
    zcube.run(program_scenario(tmp_path, file="hello", command="{file}"), out=tmp_path / "a", trust=True)
    file.unlink()
    zcube.rerun(tmp_path / "a", out=tmp_path / "b", trust=True)
    assert [row["output"] for row in read_csv(tmp_path / "b/z/programs.csv")] == ["hello"] * 4


@pytest.mark.slow
def test_a_degraded_program_is_not_run_again_at_another_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "faults", (Fault("the machine was late", "slow the links"),))
    scenario = program_scenario(tmp_path, command="true", gpus="g0, g1")
    summary = zcube.run(scenario, settings={"scale": {}}, out=tmp_path / "out", trust=True)
    assert summary["fabrics"]["z"]["fidelity"]["verdict"] == "degraded"
    assert summary["cases"]["main"]["retries"] == []


@pytest.mark.slow
def test_a_program_that_leaves_the_links_idle_names_no_winner(tmp_path):
    settings = {"fabrics": {"a": "zcube,per_switch=2", "b": "zcube,per_switch=2"}}
    summary = zcube.run(
        program_scenario(tmp_path, command="sleep 1"), settings=settings, out=tmp_path / "o", trust=True
    )
    times = summary["fabrics"]["a"]["cases"]["main"]["program"]
    assert summary["fabrics"]["a"]["sender"] == "program"
    assert times["wall_s"] >= 1
    assert times["time_s"] is None
    assert summary["cases"]["main"]["fastest"] is None
    assert "on a and b the links were idle" in summary["cases"]["main"]["finding"]


@pytest.mark.slow
def test_pfc_pauses_a_programs_incast(tmp_path):
    (tmp_path / "incast.py").write_text(
        "import os, socket, time, threading\n"
        "if os.environ['ZCUBE_RANK'] == '0':\n"
        "    server = socket.create_server(('', 5000))\n"
        "    for _ in range(3): threading.Thread(target=server.accept()[0].makefile('rb').read).start()\n"
        "else:\n"
        "    while (s := socket.socket()).connect_ex((os.environ['ZCUBE_PEERS'].split()[0], 5000)): time.sleep(0.05)\n"
        "    s.sendall(bytes(1_000_000))\n"
    )
    scenario, settings = program_scenario(tmp_path, file="incast.py"), {"pfc": True, "congestion_control": "none"}
    run = zcube.run(scenario, settings=settings, out=tmp_path / "out", trust=True)["fabrics"]["z"]["cases"]["main"]
    assert run["pause_frames"] > 0
    assert run["drops"] == 0
    assert "g0" in {link["to"] for link in run["hot_links"]}
    assert read_csv(tmp_path / "out/z/pauses.csv")


@pytest.fixture
def mooncake():
    if not importlib.util.find_spec("mooncake"):
        skip_outside_ci("Mooncake is not installed; run scripts/setup --dev")


SENT_BY_MOONCAKE = {
    "cluster": {"gpus": 8, "gpus_per_server": 2},
    "fabrics": {"zcube": "zcube,per_switch=4,cables=2", "bonded": "roft,per_leaf=2,nic_ports=2"},
    "scale": {"rate": 10_000, "stretch": 0.5},
    "workload": {"type": "kv-burst", "sender": "mooncake", "senders": "all", "requests": 12, "load": 2},
}


@pytest.mark.parametrize("engine", [pytest.param("ovs", marks=pytest.mark.slow), "linux"])
def test_mooncake_takes_the_policys_paths_and_every_byte_is_checked(tmp_path, mooncake, engine):
    summary = zcube.run(SENT_BY_MOONCAKE, engine=engine, out=tmp_path / "real")
    modelled = zcube.run(SENT_BY_MOONCAKE, engine="fluid", out=tmp_path / "model")
    assert "workload.sender has no effect" in modelled["remarks"][0]
    assert "mooncake" in summary["versions"]
    for label, fabric in summary["fabrics"].items():
        sizes = [int(row["bytes"]) for row in read_csv(tmp_path / "real" / label / "transfers.csv")]
        real, model = (read_csv(tmp_path / folder / label / "ports.csv") for folder in ("real", "model"))
        assert fabric["sender"] == "mooncake"
        assert fabric["completed"] == 12
        assert fabric["cases"]["all"]["verified_bytes"] == sum(2 * round(size / 2 / 20_000) for size in sizes)
        for counted, routed in zip(real, model, strict=True):  # Mooncake's own headers are some dozens of bytes each
            assert int(counted["emulated_bytes"]) == pytest.approx(int(routed["bytes"]) / 20_000, abs=2000)


def send_and_then_change_the_pattern(caller):
    policy = make_policy(build_fabric("zcube,gpus=4,per_switch=2,gpus_per_server=1"))
    emulator = find_emulated_engine("linux").build(policy, LinkModel(rate_scale=1000))
    mooncake = MooncakeProcesses(emulator, [100_000])
    mooncake.send(policy.candidates(0, 3)[0], 100_000)
    acknowledged = mooncake.epoll.poll(30)
    os.pwrite(mooncake._pattern, bytes(2 << 20), 0)
    mooncake.hear(acknowledged)
    mooncake.wait_until_verified()


def test_bytes_that_differ_at_the_receiver_fail_the_run(mooncake):
    with pytest.raises(zcube.MachineError, match=r"Mooncake on g3 .* 100,000 bytes that arrived are not those"):
        Sandbox().run(send_and_then_change_the_pattern)


def send_to_a_stopped_host(caller):
    mooncake_processes.PATIENCE_S = 1
    policy = make_policy(build_fabric("zcube,gpus=4,per_switch=2,gpus_per_server=1"))
    mooncake = MooncakeProcesses(find_emulated_engine("linux").build(policy, LinkModel(rate_scale=1000)), [1])
    mooncake_processes.PATIENCE_S = 60
    os.kill(mooncake._processes[0]._process.pid, signal.SIGSTOP)
    for _ in range(50_000):
        mooncake.send(policy.candidates(0, 3)[0], 1)


@pytest.mark.slow
def test_a_mooncake_that_takes_no_requests_fails_its_run(mooncake):
    with pytest.raises(zcube.MachineError, match="Mooncake on g0 took no request"):
        Sandbox().run(send_to_a_stopped_host)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "said"), [(signal.SIGSEGV, "was killed by signal 11"), (signal.SIGSTOP, "finished no transfer")]
)
def test_a_mooncake_that_crashes_or_hangs_fails_its_run(tmp_path, mooncake, number, said):
    settings = SENT_BY_MOONCAKE | {"fabrics": {"zcube": "zcube,per_switch=4"}, "buffer": "500kB"}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(settings))
    mark = uuid.uuid4().hex
    command = [*ZCUBE, "run", tmp_path / "s.yaml", "--set", "workload.requests=200", "--out", tmp_path / "out"]
    with subprocess.Popen(command, env=os.environ | {"RUN_MARK": mark}, stderr=subprocess.PIPE, text=True) as run:
        # The sandbox has its launcher and its first process, and a third once the sampler is there for the traffic.
        wait_for(lambda: sum("launcher" in line for line in processes(mark).values()) > 2 and hosts_of(mark)[7:])
        os.kill(hosts_of(mark)[0], number)
        errors = run.communicate(timeout=200)[1]
    assert run.returncode == 3
    assert f"zcube: Mooncake on g0 {said}" in errors
    assert processes(mark) == {}


def hosts_of(mark):
    return sorted(pid for pid, line in processes(mark).items() if "mooncake.host" in line)

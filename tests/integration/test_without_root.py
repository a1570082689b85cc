"""Real packets for a real unprivileged user: with user namespaces, without them, and through sudo."""

import json
import pwd
import sys

import pytest

from tests.helpers import ROOT, ZCUBE, flows_scenario, read_csv
from tests.integration.ordinary_user import USER, home_folder, run_as_user

pytestmark = pytest.mark.integration

TINY = "zcube,gpus=4,per_switch=2,gpus_per_server=1"
SMALL = "cluster: {gpus: 16, gpus_per_server: 2}\nfabrics: {z: 'zcube,per_switch=4'}\n"
INCAST = [f"0,g{src},g15,1GB" for src in range(12)]


@pytest.fixture
def home():
    with home_folder() as folder:
        yield folder


def zcube_as_user(home, *arguments, status=0, **options):
    done = run_as_user(home, *ZCUBE, *arguments, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("engine", ["ovs", pytest.param("linux", marks=pytest.mark.slow)])
def test_an_incast_that_outgrows_a_sockets_buffer_loses_no_frame(home, engine):
    scenario = flows_scenario(home, INCAST, SMALL + "scale: {rate: 40000, stretch: 10}")
    summary = json.loads(zcube_as_user(home, "run", scenario, "--engine", engine, "--out", "out", "--json").stdout)
    run = summary["fabrics"]["z"]["cases"]["main"]
    last_hops = [row for row in read_csv(home / "out/z/ports.csv") if row["peer"] == "g15"]
    assert run["completed"] == 12
    assert run["retransmissions"] == 0
    assert run["fidelity"]["evidence"]["frames_lost"] == 0
    assert sum(int(row["peak_queued_bytes"]) for row in last_hops) > 2 * 212_992
    assert sum(int(row["emulated_bytes"]) for row in last_hops) == 12 * 250_000


@pytest.mark.slow
def test_a_run_calibrates_into_the_users_own_cache_and_a_sweep_works(home):
    settings = ("--set", "workload.requests=8", "--set", "workload.senders=all", "--fabric", "zcube")
    zcube_as_user(home, "sweep", "kv-burst", *settings, "--vary", "workload.load=0.6", "--seeds", "1", "--out", "out")
    assert len(list((home / ".cache/zcube-testbed").glob("ovs-*.json"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("control", ["none", "dcqcn"])
def test_pfc_and_dcqcn_work(home, control):
    settings = f"pfc: true\ncongestion_control: {control}\n"
    scenario = flows_scenario(home, [row.replace("1GB", "2MB") for row in INCAST], SMALL + settings)
    run = json.loads(zcube_as_user(home, "run", scenario, "--out", "out", "--json").stdout)["fabrics"]["z"]
    assert run["completed"] == 12
    assert run["drops"] == 0
    assert run["cnps" if control == "dcqcn" else "pause_frames"] > 0


@pytest.mark.slow
def test_the_doctor_the_shell_and_a_network_work(home):
    assert "not needed" in zcube_as_user(home, "doctor").stdout
    script = "g0 ping -c 1 g3\ng1 ls /sys/class/net\ncapture g0 g0.pcap\nfail leaf1\ntrace g0 g3\nexit\n"
    shell = zcube_as_user(home, "shell", TINY, input=script)
    for expected in ("1 received", "g1-eth1", "g0 → leaf2 → leaf3 → g3", "in g0.pcap"):
        assert expected in shell.stdout + shell.stderr
    program = f"import zcube\nwith zcube.Network({TINY!r}) as net: print(net.burst([(0, 3)], '100kB')[0]['time_s'] > 0)"
    assert run_as_user(home, sys.executable, "-c", program).stdout == "True\n"


@pytest.mark.slow
def test_a_terminal_with_tcpdump_can_be_attached(home):
    program = f"""
import subprocess, zcube
with zcube.Network({TINY!r}) as net:
    listen = [*{ZCUBE!r}, "attach", "leaf1", "tcpdump", "-n", "-c", "1", "-i", "leaf1-eth1", "icmp"]
    tcpdump = subprocess.Popen(listen, stderr=subprocess.PIPE)
    for line in tcpdump.stderr:
        print(line)
        if b"listening" in line:
            break
    subprocess.run([*{ZCUBE!r}, "attach", "g0", "ping", "-q", "-c", "1", "-I", "10.0.0.1", "10.0.0.3"], check=True)
    tcpdump.wait()
"""
    done = run_as_user(home, sys.executable, "-c", program)
    assert "10.0.0.1 > 10.0.0.3: ICMP echo request" in done.stdout, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("lab", ["routing", "pauses"])
def test_a_lab_can_be_checked(home, lab):
    graded = json.loads(
        zcube_as_user(home, "lab", "check", lab, ROOT / "tests/teaching/released" / lab, "--json").stdout
    )
    assert graded["score"] == graded["out_of"]


@pytest.mark.parametrize(
    ("arguments", "has_fluid"),
    [
        (["doctor"], False),
        pytest.param(["run", "incast"], True, marks=pytest.mark.slow),
        pytest.param(["shell", TINY], False, marks=pytest.mark.slow),
        pytest.param(["lab", "check", "routing", "."], False, marks=pytest.mark.slow),
    ],
)
def test_where_user_namespaces_are_refused_the_message_says_what_to_ask_for(home, arguments, has_fluid):
    done = zcube_as_user(home, *arguments, status=3, namespaces_refused=True)
    said = done.stdout + done.stderr
    assert "ask an administrator to run `sysctl -w user.max_user_namespaces=15000`" in said
    assert ("--engine fluid" in said) == has_fluid


def test_under_sudo_the_results_and_the_programs_are_the_users(home):
    (home / "s.yaml").write_text(
        f"cluster: {{gpus: 4, gpus_per_server: 1}}\nfabrics: {{z: '{TINY}'}}\nscale: {{rate: 20000}}\n"
        "workload: {type: program, gpus: [g0], command: touch made}"
    )
    done = run_as_user(home, "sudo", *ZCUBE, "run", "s.yaml", "--trust", "--out", "out", may_sudo=True)
    assert done.returncode == 0, done.stderr
    owners = {path.stat().st_uid for path in (home / "made", home / "out", *(home / "out").rglob("*"))}
    assert owners == {pwd.getpwnam(USER).pw_uid}

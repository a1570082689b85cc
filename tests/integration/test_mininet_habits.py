"""What users of Mininet expect of the shell: topologies, ARP, a remote controller, `reload` and terminals."""

import json
import os
import subprocess

import pytest
from scapy.layers.l2 import ARP
from scapy.utils import rdpcap

import zcube
from tests.helpers import ZCUBE, free_port, wait_until, zcube_command
from tests.integration.test_live import LEARNING_SWITCH, SMALL
from zcube.testbed.emulation import namespaces
from zcube.testbed.emulation.sandbox import Sandbox

pytestmark = pytest.mark.integration

TOPO = """
from mininet.topo import Topo

class Pair(Topo):
    def build(self, subnet=None):
        left, right = self.addSwitch("s7"), self.addSwitch("core", dpid="1f")
        self.addLink(left, right, bw=5, delay="1ms")
        for number, (name, switch) in enumerate([("alice", left), ("bob", right)], 1):
            options = {"ip": f"{subnet}.{number}/24"} if subnet else {}
            self.addLink(self.addHost(name, mac=f"02:00:00:00:0a:0{number}", **options), switch)

topos = {"pair": Pair}
"""


def test_a_mininet_topo_keeps_its_names_and_a_stopped_switch_starts_again(tmp_path):
    (tmp_path / "pair.py").write_text(TOPO)
    script = "net\nsh ovs-ofctl show core\npingall\nalice ip neigh\nswitch s7 stop\npingall 0.2\nswitch s7 start\n"
    script += "link bob core down\nlink bob core up\npingall\niperf\nxterm nobody\n"
    done = zcube_command(
        "shell",
        "--custom",
        "pair.py",
        "--topo",
        "pair",
        "--real-arp",
        "--mac",
        "--switch",
        "ovsk",
        input=script,
        cwd=tmp_path,
    )
    said = done.stdout + done.stderr
    assert [line.split()[2] for line in said.splitlines() if "Results" in line] == ["0%", "100%", "0%"]
    for expected in (
        "no effect: delay",
        "alice alice-eth0:s7-eth2",
        "dpid:000000000000001f",
        "10.0.0.2 dev alice-eth0 lladdr 02:00:00:00:0a:02 REACHABLE",
        "alice → s7 → core → bob  ",
        "there is no GPU or switch 'nobody'",
    ):
        assert expected in said


@pytest.mark.slow
def test_hosts_with_their_own_addresses_ask_for_each_other(zcube_network, tmp_path):
    (tmp_path / "pair.py").write_text(TOPO)
    options = {"topo": "pair,subnet=192.168.5", "custom": tmp_path / "pair.py"}
    network = zcube_network(controller="ryu.app.simple_switch_13", **options)
    with network.capture("bob", tmp_path / "bob.pcap"):
        assert network.burst([("alice", "bob")], "100kB")[0]["time_s"]
    request = rdpcap(str(tmp_path / "bob.pcap"))[0]
    assert request.dst == "ff:ff:ff:ff:ff:ff"
    assert request[ARP].pdst == "192.168.5.2"
    with pytest.raises(zcube.InputError, match="the built-in controller routes only"):
        zcube.Network(**options)


@pytest.mark.parametrize("engine", ["ovs", pytest.param("linux", marks=pytest.mark.slow)])
def test_a_burst_in_flight_is_rerouted_and_a_repair_mends_only_its_own_part(engine):
    script = "burst g0 g2 4MB\nsh sleep 0.3\nfail leaf1\nwait\nfail leaf2\nrepair leaf1\nrules leaf1\n"
    script += "sh echo next\nburst g0 g3 1GB\nfail g3\nwait\n"
    done = zcube_command("shell", SMALL, "--engine", engine, input=script)
    rerouted, cut_off = done.stdout.split("next")
    assert "g0 → g2: 4 MB in " in rerouted
    assert ", rerouted" in rerouted
    assert "to g2 port 1 by a detour" in rerouted  # leaf2 is still down
    assert "g0 → g3: 1 GB did not arrive: no path is left" in cut_off


def test_reload_reads_the_app_again_and_the_fabric_outlives_a_broken_one(zcube_network, tmp_path):
    (app := tmp_path / "app.py").write_text(LEARNING_SWITCH)
    network = zcube_network(topo="minimal", controller=app)
    network.run("s1", "ovs-vsctl set Bridge s1 protocols=OpenFlow13")  # as the Ryu Book has its readers do
    network.run("h1", "ip address add 192.0.2.1/32 dev lo")
    app.write_text(LEARNING_SWITCH + "    oops(")
    with pytest.raises(zcube.InputError, match="SyntaxError"):
        network.reload()
    assert network.rules("s1") == []
    app.write_text(LEARNING_SWITCH.replace("priority=0", "priority=7"))
    network.reload()
    assert [rule["priority"] for rule in network.rules("s1")] == [7]
    assert network.ping("h1", "h2")
    assert "192.0.2.1" in network.run("h1", "ip address").stdout


@pytest.mark.slow
def test_a_part_is_down_even_if_the_app_raises_on_hearing_of_it(zcube_network, tmp_path):
    handler = "    @set_ev_cls(ofp_event.EventOFPPortStatus, MAIN_DISPATCHER)\n    def changed(self, ev): 1 / 0\n"
    (app := tmp_path / "app.py").write_text(LEARNING_SWITCH + handler)
    network = zcube_network(topo="minimal", controller=app)
    with pytest.raises(zcube.InputError, match=r"h1 down, but app.py, line \d+: ZeroDivisionError"):
        network.fail("h1")
    app.write_text(LEARNING_SWITCH)
    network.reload()
    assert not network.ping("h1", "h2")
    network.repair("h1")
    assert network.ping("h1", "h2")


@pytest.mark.slow
def test_the_shell_runs_several_apps(tmp_path):
    (tmp_path / "greeter.py").write_text("from ryu.base.app_manager import RyuApp\nclass App(RyuApp): print('hello')\n")
    apps = ("--controller", "ryu.app.simple_switch_13", "--app", "ryu.app.greeter")
    said = zcube_command("shell", "--topo", "minimal", *apps, input="pingpair\nlog\n", cwd=tmp_path).stdout
    assert "0% dropped (2/2 received)" in said
    assert "hello" in said


def move_the_main_thread(caller):
    before = os.stat(namespaces.SANDBOX).st_ino
    with namespaces.inside(namespaces.create("host")):
        return before, os.stat(namespaces.SANDBOX).st_ino


def test_other_threads_find_the_switches_while_the_prompt_is_inside_a_host():
    before, during = Sandbox().run(move_the_main_thread)
    assert before == during


@pytest.mark.slow
def test_a_remote_controller_may_start_late_and_start_again(zcube_network, tmp_path):
    (app := tmp_path / "app.py").write_text(LEARNING_SWITCH)
    port = free_port()
    network = zcube_network(topo="linear,2", controller=f"remote,ip=127.0.0.1,port={port}")
    for _ in range(2):
        assert not network.ping("h1", "h2")
        command = [*ZCUBE, "controller", "--port", str(port), str(app)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as controller:
            try:
                wait_until(lambda: network.ping("h1", "h2"))
            finally:
                controller.terminate()
            assert "from 00:00:00:00:00:02" in controller.stderr.read()
    assert network.run("s1", "ip route").stdout == ""


def test_attach_runs_programs_on_a_node_and_ends_with_the_fabric(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*ZCUBE, "shell", SMALL], **pipes) as shell:
        assert "are ready" in shell.stderr.readline()
        attach = ("attach", "--shell", str(shell.pid))
        listening = [
            *ZCUBE,
            *attach,
            "g3",
            "sh",
            "-c",
            "tcpdump -i g3-eth0 -c 1 -w g3.pcap icmp; echo saved; sleep 60",
        ]
        with subprocess.Popen(listening, cwd=tmp_path, **pipes) as terminal:
            assert "listening on g3-eth0" in terminal.stderr.readline()
            script = "ping -c 1 -I 10.0.0.1 10.0.0.4 >&2; ip -j link; ovs-vsctl list-br >&2; exit 5"
            done = zcube_command(*attach, "G0", input=script)
            assert done.returncode == 5
            assert [link["ifname"] for link in json.loads(done.stdout)] == ["lo", "g0-eth0", "g0-eth1"]
            assert "leaf4" in done.stderr
            assert terminal.stdout.readline() == "saved\n"
            assert rdpcap(str(tmp_path / "g3.pcap"))[0].payload.src == "10.0.0.1"
            shell.communicate("exit\n", timeout=60)
            assert "the fabric has been closed" in terminal.communicate(timeout=60)[1]
    assert zcube_command(*attach, "g0", "true").returncode == 2

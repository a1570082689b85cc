"""Apps that use what Ryu had and os-ken lacks. Ryu's own samples run if ZCUBE_RYU_APPS names its folder ryu/app."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import wait_until
from tests.integration.test_live import SMALL

pytestmark = pytest.mark.integration

REST_SWITCH = """
from ryu.app import simple_switch_13
from ryu.app.wsgi import ControllerBase, Response, WSGIApplication, route
from ryu.lib import hub
from ryu.topology.api import get_switch

class App(simple_switch_13.SimpleSwitch13):
    _CONTEXTS = {"wsgi": WSGIApplication}

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        hub.spawn(self.threads_behave)
        self.notes = ["a thread starts only when its maker waits"]
        kwargs["wsgi"].register(Api, self)

    def threads_behave(self):
        sleeper = hub.spawn(hub.sleep, 1000)
        hub.sleep(0)
        hub.kill(sleeper)
        hub.joinall([sleeper])
        hub.Event().wait(timeout=0.01)
        timeout = hub.Timeout(0.01)
        try:
            hub.Event().wait()
        except hub.Timeout as raised:
            print(self.notes[0], raised is timeout)

class Api(ControllerBase):
    @route("table", "/table/{dpid}", methods=["GET"], requirements={"dpid": "[0-9a-f]{16}"})
    def table(self, req, dpid):
        switches = [switch.dp.id for switch in get_switch(self.data)]
        return Response(json=[self.data.mac_to_port[dpid], self.data.mac_to_port[int(dpid, 16)], switches])
"""
QUICK_TREE = """
from ryu.app.simple_switch_13 import SimpleSwitch13
from ryu.controller.handler import MAIN_DISPATCHER, set_ev_cls
from ryu.lib import stplib

class Tree(SimpleSwitch13):
    _CONTEXTS = {"stplib": stplib.Stp}

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        times = {"fwd_delay": 3, "hello_time": 1, "max_age": 6}
        kwargs["stplib"].set_config({dpid: {"bridge": times | {"priority": dpid << 12}} for dpid in range(4, 8)})

    @set_ev_cls(stplib.EventPacketIn, MAIN_DISPATCHER)
    def _packet_in_handler(self, ev):
        self.mac_to_port.clear()  # so it always floods, and needs no rule to be removed when the tree changes
        super()._packet_in_handler(ev)
"""


def rest(network, path, *options):
    """The status and the body."""
    command = ["curl", "-s", "--noproxy", "*", "-w", "\n%{http_code}", *options, f"http://127.0.0.1:8080{path}"]
    body, _, status = network.run(network.switches[0], command).stdout.rpartition("\n")
    return int(status), body


def test_an_app_extends_the_learning_switch_serves_rest_and_has_ryus_threads(zcube_network, tmp_path):
    (tmp_path / "app.py").write_text(REST_SWITCH)
    network, table = zcube_network(topo="minimal", controller=tmp_path / "app.py"), "/table/0000000000000001"
    assert network.ping("h1", "h2")
    learned = {"00:00:00:00:00:01": 1, "00:00:00:00:00:02": 2}
    assert json.loads(rest(network, table)[1]) == [learned, learned, [1]]
    assert rest(network, "/table/1")[0] == 404
    assert rest(network, table, "-X", "PUT")[0] == 404
    assert rest(network, table, "-H", "Origin: http://example.test")[0] == 403
    wait_until(lambda: "a thread starts only when its maker waits True" in network.controller_output())


@pytest.mark.slow
@pytest.mark.filterwarnings("error:.*floods")
def test_spanning_tree_cuts_a_zcubes_loops_and_is_rebuilt_when_its_root_fails(zcube_network, tmp_path):
    (tmp_path / "tree.py").write_text(QUICK_TREE)
    network = zcube_network(SMALL, controller=tmp_path / "tree.py")
    wait_until(lambda: network.ping("g0", "g3"))
    assert [(seen["delivered"], seen["looped"]) for seen in network.trace("g0", "g3")] == [(True, False)] * 2
    network.fail("leaf1")
    wait_until(lambda: network.ping("g0", "g2"))
    assert network.run("leaf1", "cat /sys/class/net/leaf1-eth3/operstate").stdout == "down\n"


@pytest.fixture
def sample(tmp_path):
    """Gives a copy of one of Ryu's samples, away from its neighbours."""

    def copy(name):
        if not (file := Path(os.environ.get("ZCUBE_RYU_APPS", "/nonexistent"), f"{name}.py")).exists():
            pytest.skip(f"{file.name} is not in the folder that ZCUBE_RYU_APPS names")
        return shutil.copy(file, tmp_path)

    return copy


@pytest.mark.slow
def test_the_ryu_books_switching_hub_monitor_and_rest_switch_run_unchanged(zcube_network, sample):
    network = zcube_network(topo="single,3", controller=sample("example_switch_13"), real_arp=True)
    assert network.ping("h1", "h2")
    assert "in_port=2, dl_dst=00:00:00:00:00:01" in [rule["match"] for rule in network.rules("s1")]
    network.reload(sample("simple_monitor_13"))
    assert network.ping("h1", "h2")
    wait_until(lambda: any(line.startswith("0000000000000001        2 00:") for line in network.controller_output()))
    network.reload(sample("simple_switch_rest_13"))
    assert network.ping("h1", "h3")
    assert json.loads(rest(network, "/simpleswitch/mactable/0000000000000001")[1])["00:00:00:00:00:03"] == 3


@pytest.mark.slow
def test_ofctl_rest_runs_unchanged(zcube_network, sample):
    network = zcube_network(topo="minimal", controller=sample("ofctl_rest"))
    rule = {"dpid": 1, "priority": 5, "actions": [{"type": "OUTPUT", "port": "FLOOD"}]}
    assert rest(network, "/stats/flowentry/add", "-d", json.dumps(rule))[0] == 200
    wait_until(lambda: network.ping("h1", "h2"))
    assert [flow["priority"] for flow in json.loads(rest(network, "/stats/flow/1")[1])["1"]] == [5]


@pytest.mark.slow
def test_the_ryu_books_spanning_tree_runs_unchanged_on_a_zcube(zcube_network, sample):
    network = zcube_network("zcube,gpus=16,per_switch=4", controller=sample("simple_switch_stp_13"))
    wait_until(lambda: all(network.ping("g0", gpu) for gpu in network.gpus[1:]))
    assert any("NON_DESIGNATED_PORT / BLOCK" in line for line in network.controller_output())
    assert not any(seen["looped"] for seen in network.trace("g0", "g15"))

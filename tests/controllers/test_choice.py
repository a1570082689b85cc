"""What --controller, --custom and --topo take, and what they refuse."""

import pytest

from tests.helpers import free_port, zcube_command
from zcube.controllers.openflow.choice import choose_controller
from zcube.testbed.emulation.mininet_topo import topo_fabric
from zcube.testbed.errors import InputError


@pytest.mark.parametrize(
    ("word", "ports"),
    [
        ("remote", (6653, 6633)),
        ("remote,port=7000", (7000,)),
        ("remote:7000", (7000,)),
        ("remote,ip=127.0.0.1,port=7000", (7000,)),
        ("remote,ip=localhost:7000", (7000,)),
    ],
)
def test_a_remote_controller_is_written_as_for_mininet(word, ports):
    assert choose_controller([word]).remote_ports == ports


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["remote,ip=192.0.2.1"], "must be on 127.0.0.1"),
        (["remote,port=0"], "between 1 and 65535"),
        (["remote,port=x"], "write it like"),
        (["remote", "ryu.app.simple_switch_13"], "cannot be combined"),
        (["remote.py"], "no such file"),
        (["ovsc"], "a controller is a Python file"),
    ],
)
def test_other_controllers_are_refused(words, message):
    with pytest.raises(InputError, match=message):
        choose_controller(words)


def test_an_error_as_an_app_starts_names_the_apps_line(tmp_path):
    (tmp_path / "app.py").write_text(
        "from ryu.base.app_manager import RyuApp\nclass App(RyuApp):\n    def __init__(self): 1 / 0\n"
    )
    done = zcube_command("controller", "--port", free_port(), tmp_path / "app.py")
    assert done.returncode == 2
    assert "zcube: app.py, line 3: ZeroDivisionError" in done.stderr


def test_mininets_own_topologies_keep_their_names_ports_and_ids():
    tree = topo_fabric("tree,depth=2,fanout=2", None, rate_scale=20_000)
    assert tree.names == ("h1", "h2", "h3", "h4", "s1", "s2", "s3")
    assert tree.datapath_ids == (1, 2, 3)
    assert [switch.role for switch in tree.switches] == ["spine", "leaf", "leaf"]
    backwards = topo_fabric("reversed,3", None, rate_scale=20_000)
    assert backwards.port_name(backwards.ports_of[0][0] ^ 1) == "s1-eth3"


@pytest.mark.parametrize("name", ["tree,depth=30", "linear,1000,1000", "single,1000000000"])
def test_a_huge_topology_is_refused_before_it_is_whole(name):
    with pytest.raises(InputError, match="at most 50,000 nodes and links"):
        topo_fabric(name, None, rate_scale=20_000)
    assert topo_fabric("minimal", None, rate_scale=20_000).gpus == 2


def custom(tmp_path, extra):
    (file := tmp_path / "mine.py").write_text(
        "from mininet.topo import MinimalTopo\n"
        f"def make():\n    t = MinimalTopo()\n    {extra}\n    return t\ntopos = {{'mine': make}}\n"
    )
    return topo_fabric("mine", file, rate_scale=1000)


def test_a_links_bandwidth_is_its_rate_as_emulated(tmp_path):
    assert custom(tmp_path, "t.addLink(t.addHost('h3'), 's1', bw=7)").ports[-1].rate_bps == 7e6 * 1000


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("1 / 0", "ZeroDivisionError at line 4"),
        ("t.addLink('s1', 's9')", "KeyError at line 4"),
        ("t = None", "not a Topo"),
        ("t.addHost('h3')", "h3 has no link"),
        ("t.addLink('h1', 'h2')", "joins a switch to"),
        ("t.addLink('h1', 's1')", "all hosts need the same number"),
        ("t.addLink(t.addHost('a;b'), 's1')", "a name is a letter"),
        ("t.addLink(t.addHost('h3'), 's1', port2=9)", "with no gaps"),
        ("t.addLink(t.addHost('h3'), 's1', bw='fast')", "number of Mb/s"),
        ("t.addLink(t.addHost('h3', ip='10.0.0.300'), 's1')", "write it like 10.0.1.1/24"),
        ("t.addLink(t.addHost('h3', mac='1'), 's1')", "mac="),
        ("t.addLink(t.addHost('h3', defaultRoute='via 1\\nlink del lo'), 's1')", "defaultRoute="),
        ("t.addLink(t.addSwitch('core'), 's1')", "core needs a datapath id"),
        ("t.addLink(t.addSwitch('t1'), 's1')", "two switches have the datapath id 1"),
        ("t.addLink(t.addSwitch('s2'), t.addHost('h3'))", "no path to each other"),
    ],
)
def test_a_topo_that_cannot_be_built_is_refused_with_the_cause(tmp_path, extra, message):
    with pytest.raises(InputError, match=message):
        custom(tmp_path, extra)

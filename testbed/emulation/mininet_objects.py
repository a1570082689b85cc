"""Mininet's objects for a fabric. Its nodes make the namespaces; cables are made in bulk and then shown to it."""

import subprocess
import sys
import warnings
from types import ModuleType
from typing import Any

from zcube.testbed.emulation import namespaces
from zcube.testbed.emulation.addresses import port_address
from zcube.testbed.model.fabric import Fabric, peer

# Mininet imports distutils, which Python 3.12 dropped, to compare two versions. The copy in setuptools is slow to load.
_versions = ModuleType("distutils.version")
vars(_versions)["StrictVersion"] = lambda text: tuple(map(int, text.split(".")))
sys.modules.setdefault(_versions.__name__, _versions)

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Mininet predates current Python
    from mininet.cli import CLI
    from mininet.link import Intf, Link
    from mininet.log import setLogLevel
    from mininet.net import Mininet
    from mininet.node import Host, Node, OVSSwitch, Switch
    from mininet.topo import LinearTopo, MinimalTopo, SingleSwitchReversedTopo, SingleSwitchTopo, Topo
    from mininet.topolib import TorusTopo, TreeTopo
    from mininet.util import splitArgs

__all__ = ["CLI", "TOPOS", "Topo", "add_links", "add_nodes", "setLogLevel", "splitArgs", "start_shells"]

TOPOS = {  # by the names that `mn --topo` knows them by
    "minimal": MinimalTopo,
    "linear": LinearTopo,
    "reversed": SingleSwitchReversedTopo,
    "single": SingleSwitchTopo,
    "tree": TreeTopo,
    "torus": TorusTopo,
}


class _Node(Node):
    """A node that starts without its shell. Shells take most of a build's time, and each needs a pseudo-terminal."""

    @classmethod
    def setup(cls) -> None:
        """Skip Mininet's search for programs, which were checked before the sandbox was made."""

    def startShell(self, mnopts: str | None = None) -> None:
        self.namespace = namespaces.create(self.name) if self.inNamespace else namespaces.SANDBOX

    def _popen(self, cmd: list[str], **params: Any) -> "subprocess.Popen[bytes]":
        if self.inNamespace and not self.shell:  # this is the shell, which would otherwise make a new namespace
            cmd = ["ip", "netns", "exec", self.name, "mnexec", "-cd", *cmd[2:]]
        return subprocess.Popen(cmd, **params)


class _Host(_Node, Host):
    pass


class _Router(_Node, Switch):
    pass


class _Bridge(_Node, OVSSwitch):
    OVSVersion = "2.0"  # Mininet would ask a system-wide Open vSwitch

    def cmd(self, *args: Any, **kwargs: Any) -> Any:
        return super().cmd(*args, **kwargs) if self.shell else ""  # a new bridge would bring up `lo`, which is up

    def connected(self) -> bool:
        return True  # nobody gets the emulated fabric until every switch has confirmed its rules


class _ConfiguredIntf(Intf):
    def config(self, **_: Any) -> dict[str, Any]:
        return {}


class _ExistingLink(Link):
    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:
        pass


def add_nodes(fabric: Fabric, switch_namespaces: bool) -> Any:
    """Returns Mininet's network. Each of its nodes has a `namespace`."""
    Mininet.inited = True  # its first-time set-up rewrites machine-wide sysctls
    net = Mininet(controller=None, build=False, host=_Host, link=_ExistingLink, intf=_ConfiguredIntf)
    for gpu in range(fabric.gpus):
        net.addHost(fabric.names[gpu], ip=None)
    for node in fabric.switch_nodes:
        kind = _Router if switch_namespaces else _Bridge
        net.addSwitch(fabric.names[node], cls=kind, dpid=f"{fabric.datapath_id(node):x}", inNamespace=switch_namespaces)
    return net


def add_links(net: Any, fabric: Fabric) -> None:
    for port in range(0, len(fabric.ports), 2):
        a, b = fabric.ports[port], fabric.ports[peer(port)]
        net.addLink(fabric.names[a.node], fabric.names[b.node], port1=a.number, port2=b.number)
    for gpu, host in enumerate(net.hosts):
        for number, interface in host.intfs.items():
            interface.ip = port_address(fabric, gpu, number)
            interface.prefixLen = 32
    net.built = True


def start_shells(net: Any) -> None:
    for node in net.values():
        Node.startShell(node)

"""Mininet's objects for a fabric. Mininet makes the nodes; cables are made in bulk and then shown to it."""

import warnings
from typing import Any

from zcube.testbed.emulation.addresses import address
from zcube.testbed.model.fabric import Fabric, peer

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Mininet predates current Python
    import setuptools  # noqa: F401  (provides the distutils that Mininet imports)
    from mininet.cli import CLI
    from mininet.link import Intf, Link
    from mininet.log import setLogLevel
    from mininet.net import Mininet
    from mininet.node import OVSSwitch, Switch

__all__ = ["CLI", "add_links", "add_nodes", "setLogLevel"]


class _ConfiguredIntf(Intf):
    def config(self, **_: Any) -> dict[str, Any]:
        return {}


class _ExistingLink(Link):
    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:
        pass


class _Bridge(OVSSwitch):
    @classmethod
    def setup(cls) -> None:
        """Skip Mininet's search for a system-wide Open vSwitch."""
        cls.OVSVersion = "2.0"

    def connected(self) -> bool:
        return True  # nobody gets the emulated fabric until every switch has confirmed its rules


def add_nodes(fabric: Fabric, switch_namespaces: bool) -> Any:
    Mininet.inited = True  # its first-time set-up rewrites machine-wide sysctls
    net = Mininet(controller=None, build=False, link=_ExistingLink, intf=_ConfiguredIntf)
    for gpu in range(fabric.gpus):
        net.addHost(fabric.names[gpu], ip=None)
    for node in fabric.switch_nodes:
        kind = Switch if switch_namespaces else _Bridge
        net.addSwitch(fabric.names[node], cls=kind, dpid=f"{node:x}", inNamespace=switch_namespaces)
    return net


def add_links(net: Any, fabric: Fabric) -> None:
    for port in range(0, len(fabric.ports), 2):
        a, b = fabric.ports[port], fabric.ports[peer(port)]
        net.addLink(fabric.names[a.node], fabric.names[b.node], port1=a.number, port2=b.number)
    for gpu, host in enumerate(net.hosts):
        for number, interface in host.intfs.items():
            interface.ip, interface.prefixLen = address(gpu, number), 32
    net.built = True

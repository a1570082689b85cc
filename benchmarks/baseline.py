"""The baseline, as a user would write it: Mininet's default TCLink and OVSSwitch, and rules from ovs-ofctl.

It gets the same sandbox, fabric, rules and addresses as our engines. It departs from the defaults only where
nothing would work otherwise: the userspace datapath if the kernel has none, and checksum offload off there.
"""

import os
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from zcube.controllers.compiler import compile_rules
from zcube.controllers.policies.policy import Policy
from zcube.testbed.emulation import hosts, ovs
from zcube.testbed.emulation.addresses import address, masked_match
from zcube.testbed.emulation.namespaces import inside
from zcube.testbed.emulation.processes import RUN_DIR, run
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.model.fabric import peer

PAYLOAD_SHARE = 1448 / (1514 + 66)  # TCLink's rate includes headers, and the other direction's acknowledgements
_SO_MAX_PACING_RATE = 47


def _inside(host: Any) -> AbstractContextManager[None]:
    return inside(f"/proc/{host.pid}/ns/net")


@contextmanager
def plain_mininet(policy: Policy, port_mbps: float) -> Iterator[Any]:
    from mininet.link import TCLink
    from mininet.log import setLogLevel
    from mininet.net import Mininet
    from mininet.node import OVSSwitch

    fabric, rules = policy.fabric, compile_rules(policy.paths).rules
    directory = RUN_DIR / "openvswitch"
    directory.mkdir()
    os.environ.update({f"OVS_{kind}DIR": str(directory) for kind in ("RUN", "DB", "LOG")})
    run("ovsdb-tool", "create")
    run("ovsdb-server", f"--remote=punix:{directory}/db.sock", "--detach")
    run("ovs-vsctl", "--no-wait", "init")
    run("ovs-vswitchd", "--pidfile", "--detach")
    datapath = "kernel" if ovs.kernel_datapath_works() else "user"

    setLogLevel("critical")
    Mininet.inited = True  # or it would rewrite machine-wide sysctls
    net = Mininet(controller=None, switch=OVSSwitch, link=TCLink)
    for node, name in enumerate(fabric.names):
        if node < fabric.gpus:
            net.addHost(name, ip=None)
        else:
            net.addSwitch(name, datapath=datapath)
    for port in range(0, len(fabric.ports), 2):
        a, b = fabric.ports[port], fabric.ports[peer(port)]
        mbps = port_mbps * a.rate_bps / fabric.ports[0].rate_bps
        mac = {"addr1": hosts.MAC} if a.node < fabric.gpus else {}
        net.addLink(fabric.names[a.node], fabric.names[b.node], port1=a.number, port2=b.number, bw=mbps, **mac)
    net.start()
    for gpu, host in enumerate(net.hosts):
        for number, interface in host.intfs.items():
            host.cmd(f"ip address add {address(gpu, number)}/32 dev {interface}")
            host.cmd(f"ip neighbour add {hosts.GATEWAY} lladdr {hosts.MAC} dev {interface}")
            host.cmd(f"ip route add {address(-1, 1 - number)}/10 {hosts.via(interface.name)}")
            if datapath == "user":
                with _inside(host):
                    hosts.compute_checksums(interface.name)
    for switch, table in rules.items():
        flows = [f"ip,nw_dst={'/'.join(masked_match(rule))},actions=output:{rule.out_port}" for rule in table]
        run("ovs-ofctl", "add-flows", fabric.names[switch], "-", stdin="\n".join(flows))
    yield net
    net.stop()


def build_and_stop(caller: Caller, policy: Policy) -> None:
    with plain_mininet(policy, port_mbps=10):
        pass


def send(
    caller: Caller, policy: Policy, pairs: list[tuple[int, int]], port_mbps: float, seconds: float, paced: bool
) -> float:
    """Send one flow on every NIC port, and return the slowest flow's time divided by its ideal time.

    With `paced`, each sender limits itself to its link's rate.
    """
    size = round(port_mbps * 1e6 / 8 * PAYLOAD_SHARE * seconds)
    left: dict[socket.socket, int] = {}
    with plain_mininet(policy, port_mbps) as net, selectors.DefaultSelector() as selector:
        for src, dst in pairs:
            for nic_port in (0, 1):
                with _inside(net.hosts[dst]):
                    listener = socket.create_server((address(dst, nic_port), 0))
                with _inside(net.hosts[src]):
                    sender = socket.create_connection(listener.getsockname(), timeout=20)
                if paced:
                    sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
                    sender.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, round(size / seconds))
                for end, events in ((sender, selectors.EVENT_WRITE), (listener.accept()[0], selectors.EVENT_READ)):
                    end.setblocking(False)
                    selector.register(end, events, end)
                    left[end] = size
        chunk, began = bytes(65536), time.monotonic()
        while selector.get_map() and time.monotonic() < began + 2 * seconds:
            for key, events in selector.select(0.1):
                end = key.data
                left[end] -= end.send(chunk[: left[end]]) if events == selectors.EVENT_WRITE else len(end.recv(1 << 20))
                if not left[end]:
                    selector.unregister(end)
        return (time.monotonic() - began) / seconds

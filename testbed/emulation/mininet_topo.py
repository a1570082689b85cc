"""Makes a fabric of an ordinary Mininet `Topo`, keeping its names, ports, datapath ids and addresses."""

import ipaddress
import itertools
import re
import runpy
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from zcube.testbed.emulation.addresses import address
from zcube.testbed.emulation.mininet_objects import TOPOS, Topo, splitArgs
from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.wording import listed, some
from zcube.testbed.model.fabric import MAX_NIC_PORTS, Fabric, Host, Port, Switch
from zcube.testbed.plugins.users_code import users_code

_MOST_PARTS = 50_000  # nodes and links together
_USUAL_BPS = 400e9  # of a link with no `bw`, before it is scaled down
_NAME = re.compile(r"[A-Za-z]\w{0,8}", re.ASCII)  # with "-eth99", at most Linux's 15 characters
_MAC = re.compile(r"[0-9a-f][02468ace](:[0-9a-f]{2}){5}")
_ROUTE = re.compile(r"via [\d.]+|dev [\w-]+|dev [\w-]+ via [\d.]+|via [\d.]+ dev [\w-]+", re.ASCII)
_ROLES = ("leaf", "spine", "core")
_USED = {"isSwitch", "ip", "mac", "defaultRoute", "dpid", "node1", "node2", "port1", "port2", "bw"}
_AS_WE_DO = {"protocols", "use_htb"}  # our switches speak every version, and our links are shaped with HTB
_OUR_CLASSES = {"Host", "OVSSwitch", "Link", "TCLink"}


def topo_fabric(name: str, custom: Path | None, rate_scale: float) -> Fabric:
    """`name` and `custom` are as in `mn --topo NAME --custom FILE`. A link's `bw` is its rate as emulated."""
    topos = TOPOS | (_custom_topos(custom) if custom else {})
    with users_code(f"--topo {name}"), _limiting_size():
        key, arguments, keywords = splitArgs(name)
        if key not in topos:
            raise InputError(f"there is no such topology; {suggest(key, map(str, topos))}")
        topo = topos[key](*arguments, **keywords)
    with located(f"--topo {name}"):
        if not isinstance(topo, Topo):
            raise InputError(f"it gives a {type(topo).__name__}, and not a Topo")
        return _fabric(topo, key, rate_scale)


@contextmanager
def _limiting_size() -> Iterator[None]:
    """Stop a Topo as it grows past the limit. Its arguments do not tell its size: `tree,30` has a billion hosts."""
    parts, originals = itertools.count(1), (Topo.addNode, Topo.addLink)

    def counting(add: Callable[..., object]) -> Callable[..., object]:
        def add_within_limit(*args: object, **kwargs: object) -> object:
            if next(parts) > _MOST_PARTS:
                raise InputError(f"a topology has at most {_MOST_PARTS:,} nodes and links together")
            return add(*args, **kwargs)

        return add_within_limit

    Topo.addNode, Topo.addLink = map(counting, originals)
    try:
        yield
    finally:
        Topo.addNode, Topo.addLink = originals


def _custom_topos(file: Path) -> dict[str, Any]:
    read_text(file, 10**7, "a Python file")
    sys.path.append(str(file.absolute().parent))
    try:
        with users_code(file.name):
            topos = runpy.run_path(str(file)).get("topos")
    finally:
        sys.path.pop()
    if not isinstance(topos, Mapping):
        raise InputError(f"{file} does not name its topologies; add a line like: topos = {{'mytopo': MyTopo}}")
    return dict(topos)


def _fabric(topo: Any, kind: str, rate_scale: float) -> Fabric:
    hosts, switches = topo.hosts(), topo.switches()
    links = [info for *_, info in topo.links(withInfo=True)]
    _check_nodes(hosts, switches, links)
    _remark_on_unused([*map(topo.nodeInfo, [*hosts, *switches]), *links])
    nodes = {name: node for node, name in enumerate([*hosts, *switches])}
    ports = []
    for link in links:
        if not isinstance(bw := link.get("bw") or _USUAL_BPS / rate_scale / 1e6, int | float) or not 0 < bw < 1e6:
            raise InputError(f"the link {link['node1']}–{link['node2']} has bw={bw!r:.20}; give a number of Mb/s")
        ends = [Port(nodes[link[f"node{end}"]], link[f"port{end}"], bw * 1e6 * rate_scale) for end in (1, 2)]
        ports += sorted(ends)
    fabric = Fabric(
        kind,
        len(hosts),
        gpus_per_server=1,
        nic_bps=sum(port.rate_bps for port in ports if port.node == 0),
        switches=tuple(Switch(name, "leaf") for name in switches),
        ports=tuple(ports),
        users_wiring=True,
        hosts=_hosts({name: topo.nodeInfo(name) for name in hosts}),
        datapath_ids=tuple(_datapath_id(name, topo.nodeInfo(name).get("dpid")) for name in switches),
    )
    _check_wiring(fabric)
    heights = {switch: height for height, tier in enumerate(fabric.tiers) for switch in tier}
    roles = (_ROLES[min(heights[switch], len(_ROLES) - 1)] for switch in fabric.switch_nodes)
    return replace(fabric, switches=tuple(map(Switch, switches, roles)))


def _check_nodes(hosts: list[str], switches: list[str], links: list[dict[str, Any]]) -> None:
    names = [*hosts, *switches]
    if len(hosts) < 2 or not switches:
        raise InputError("it needs two hosts and a switch, at least")
    if odd := [name for name in names if not _NAME.fullmatch(str(name))]:
        raise InputError(f"{odd[0]!r:.40}: a name is a letter and up to eight more letters or digits")
    if len({name.lower() for name in names}) < len(names):
        raise InputError("two of its names differ only in capitals; rename one")
    ends = [(link["node1"], link["node2"]) for link in links]
    for a, b in ends:
        if a == b or {a, b}.isdisjoint(switches):
            raise InputError(f"it links {a} to {b}; a link joins a switch to a host or to another switch")
    if unlinked := set(names).difference(*ends):
        raise InputError(f"{min(unlinked)} has no link; every host and switch needs one")


def _check_wiring(fabric: Fabric) -> None:
    names, nic_ports = fabric.names, len(fabric.ports_of[0])
    for node, ports in enumerate(fabric.ports_of):
        first = int(node >= fabric.gpus)
        if [fabric.ports[port].number for port in ports] != list(range(first, first + len(ports))):
            raise InputError(f"the ports of {names[node]} must be numbered from {first}, with no gaps")
        if node < fabric.gpus and not len(ports) == nic_ports <= MAX_NIC_PORTS:
            raise InputError(
                f"{names[node]} has {len(ports)} links, and {names[0]} has {nic_ports}; "
                f"all hosts need the same number, and at most {MAX_NIC_PORTS}"
            )
    if len(set(fabric.islands.values())) > 1 and len({*fabric.gpu_islands}) > 1:
        raise InputError("some of its hosts have no path to each other; link their switches")
    if lost := set(fabric.switch_nodes).difference(*fabric.tiers):
        raise InputError(f"no host can reach {names[min(lost)]}; link it, or remove it")
    if twice := [number for number, count in Counter(fabric.datapath_ids).items() if count > 1]:
        raise InputError(f"two switches have the datapath id {twice[0]}; give them different numbers, or a dpid")


def _hosts(options: Mapping[str, Mapping[str, Any]]) -> tuple[Host, ...]:
    """If the addresses are all the usual ones, 10.0.0.1 and so on, they are left to the emulator."""
    hosts = []
    for index, (name, given) in enumerate(options.items()):
        ip, mac = str(given.get("ip") or address(index)), str(given.get("mac") or "").lower()
        route = str(given.get("defaultRoute") or "")
        route = f"dev {route}" if route and " " not in route else route
        try:
            interface = ipaddress.IPv4Interface(ip if "/" in ip else f"{ip}/8")
        except ValueError as error:
            raise InputError(f"{name} has ip={ip!r:.40}; write it like 10.0.1.1/24") from error
        if mac and not _MAC.fullmatch(mac):
            raise InputError(f"{name} has mac={mac!r:.40}; write a unicast one like 00:00:00:00:00:01")
        if route and not _ROUTE.fullmatch(route):
            raise InputError(f"{name} has defaultRoute={route!r:.40}; write it like 'via 10.0.1.254'")
        hosts.append(Host(name, str(interface), mac, route))
    if all(host.ip == address(index) and not host.default_route for index, host in enumerate(hosts)):
        return tuple(host._replace(address="") for host in hosts)
    return tuple(hosts)


def _datapath_id(name: str, given: object) -> int:
    """As in Mininet, it is the first number in the switch's name, unless one is given in hexadecimal."""
    if given and re.fullmatch("[0-9a-fA-F]{1,16}", digits := str(given).replace(":", "")):
        number = int(digits, 16)
    else:
        number = int(found[0]) if not given and (found := re.search(r"\d+", name)) else 0
    if not number:
        raise InputError(f"{name} needs a datapath id above 0: a number in its name, or a dpid like '1a'")
    return number


def _remark_on_unused(options: list[Mapping[str, Any]]) -> None:
    classes = {getattr(given["cls"], "__name__", "one") for given in options if given.get("cls")}
    if classes := classes - _OUR_CLASSES:
        remark(f"Nodes and links are the testbed's own, so cls has no effect: {some(sorted(classes))}.")
    if unused := {key for given in options for key in given} - _USED - _AS_WE_DO - {"cls"}:
        remark(f"These options of the topology have no effect: {listed(sorted(unused))}.")

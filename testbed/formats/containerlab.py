"""Containerlab's topology file. Interfaces count from eth1, since eth0 is its management port."""

import re
from typing import Any

import yaml

from zcube.testbed.errors import InputError
from zcube.testbed.formats.listing import Cable, End, Listing, roles_of
from zcube.testbed.io.units import parse_rate
from zcube.testbed.io.yamlfile import parse_yaml
from zcube.testbed.model.fabric import Fabric, peer

_IMAGE = "debian:12"


def write_containerlab(fabric: Fabric) -> str:
    def endpoint(port: int) -> str:
        node, number = fabric.shown_end(port)
        return f"{fabric.own_name(node)}:eth{number + 1 if node < fabric.gpus else number}"

    defaults = {"kind": "linux", "image": _IMAGE, "labels": {"gpus_per_server": str(fabric.gpus_per_server)}}
    nodes = {device: {"labels": {"role": role}} for device, role in roles_of(fabric).items()}
    links = [
        {
            "endpoints": [endpoint(port), endpoint(peer(port))],
            "labels": {"speed": f"{fabric.ports[port].rate_bps / 1e9:.15g}G"},
        }
        for port in fabric.cabled_ports
    ]
    document = {"name": fabric.kind, "topology": {"defaults": defaults, "nodes": nodes, "links": links}}
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # the compiled one is several times as fast
    return str(yaml.dump(document, Dumper=dumper, sort_keys=False, default_flow_style=None))


def read_containerlab(text: str) -> Listing:
    document = parse_yaml(text)
    links = _inside(document, "topology", "links")
    if not isinstance(links, list):
        raise InputError("there is no list at topology.links")
    cables = []
    for number, link in enumerate(links, 1):
        given, speed = _inside(link, "endpoints"), _inside(link, "labels", "speed")
        ends = list(map(_end, given)) if isinstance(given, list) else []
        if len(ends) != 2 or not all(all(end) for end in ends):
            raise InputError(f'link {number}: expected endpoints: ["a:eth1", "b:eth1"]')
        cables.append(Cable(ends[0], ends[1], parse_rate(speed) if speed else None))
    per_server = str(_inside(document, "topology", "defaults", "labels", "gpus_per_server"))
    return Listing(cables, int(per_server) if re.fullmatch(r"[1-9]\d{0,5}", per_server) else None)


def _end(given: object) -> End:
    if isinstance(given, dict):
        return End(str(given.get("node") or ""), str(given.get("interface") or ""))
    device, _, port = str(given).partition(":")
    return End(device, port)


def _inside(block: Any, *keys: str) -> Any:
    for key in keys:
        block = block.get(key) if isinstance(block, dict) else None
    return block

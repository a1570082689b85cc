"""GraphML, for networkx, Gephi and yEd."""

import re
from collections import Counter
from xml.etree import ElementTree as xml

from zcube.testbed.errors import InputError
from zcube.testbed.formats.listing import Cable, End, Listing, cables_of
from zcube.testbed.io.units import parse_rate
from zcube.testbed.model.fabric import Fabric

_KEYS = (
    ("gpus_per_server", "graph", "int"),
    ("role", "node", "string"),
    ("source_port", "edge", "string"),
    ("target_port", "edge", "string"),
    ("rate_bps", "edge", "double"),
)


def write_graphml(fabric: Fabric) -> str:
    def with_data(element: xml.Element, **values: object) -> xml.Element:
        for key, value in values.items():
            xml.SubElement(element, "data", key=key).text = str(value)
        return element

    root = xml.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for name, owner, kind in _KEYS:
        xml.SubElement(root, "key", {"id": name, "for": owner, "attr.name": name, "attr.type": kind})
    graph = with_data(xml.SubElement(root, "graph", edgedefault="undirected"), gpus_per_server=fabric.gpus_per_server)
    for node in (*range(fabric.gpus), *fabric.boxed_switches):
        role = "gpu" if node < fabric.gpus else fabric.role(node)
        with_data(xml.SubElement(graph, "node", id=fabric.own_name(node)), role=role)
    for a, b, rate_bps, _ in cables_of(fabric):
        edge = xml.SubElement(graph, "edge", source=a.device, target=b.device)
        with_data(edge, source_port=a.port, target_port=b.port, rate_bps=rate_bps)
    xml.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml.tostring(root, "unicode")}\n'


def read_graphml(text: str) -> Listing:
    """An edge that names no ports takes the next of each node."""
    if "<!ENTITY" in text:
        raise InputError("it defines XML entities, which GraphML does not need; remove them")
    try:
        root = xml.fromstring(text.lstrip())
    except xml.ParseError as error:
        raise InputError(f"not valid XML ({error})") from error
    names = {key.get("id"): key.get("attr.name") for key in root.iterfind("{*}key")}

    def data(element: xml.Element) -> dict[str | None, str]:
        return {names.get(item.get("key")): (item.text or "").strip() for item in element.iterfind("{*}data")}

    used: Counter[str] = Counter()
    cables = []
    for edge in root.iterfind("{*}graph/{*}edge"):
        own, ends = data(edge), []
        for side in ("source", "target"):
            used[device := edge.get(side, "")] += 1
            ends.append(End(device, own.get(f"{side}_port") or str(used[device])))
        cables.append(Cable(ends[0], ends[1], parse_rate(f"{own['rate_bps']}bps") if own.get("rate_bps") else None))
    per_server = next((data(graph).get("gpus_per_server", "") for graph in root.iterfind("{*}graph")), "")
    return Listing(cables, int(per_server) if re.fullmatch(r"[1-9]\d{0,5}", per_server) else None)

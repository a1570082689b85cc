"""GraphML, for networkx, Gephi and yEd."""

import io
import math
import re
from collections import Counter
from xml.etree import ElementTree as xml

from zcube.testbed.errors import InputError
from zcube.testbed.formats.listing import Cable, End, Listing, cables_of, roles_of
from zcube.testbed.io.units import parse_rate
from zcube.testbed.model.fabric import Fabric


def write_graphml(fabric: Fabric) -> str:
    """networkx writes edges in its own order and direction, so each has a `source_index` that restores ours.

    The ends of cable `i` have the indices `2i` and `2i + 1`. Their order matters, because routing hashes it.
    """
    import networkx

    graph = networkx.MultiGraph(gpus_per_server=fabric.gpus_per_server)
    graph.add_nodes_from((device, {"role": role}) for device, role in roles_of(fabric).items())
    cables = cables_of(fabric)
    graph.add_edges_from((cable.a.device, cable.b.device, index, {}) for index, cable in enumerate(cables))
    for source, _, index, attributes in graph.edges(keys=True, data=True):
        a, b, rate_bps, _ = cables[index]
        if source == a.device:
            attributes.update(source_port=a.port, target_port=b.port, rate_bps=rate_bps, source_index=2 * index)
        else:
            attributes.update(source_port=b.port, target_port=a.port, rate_bps=rate_bps, source_index=2 * index + 1)
    file = io.BytesIO()
    networkx.write_graphml_xml(graph, file, named_key_ids=True)
    return file.getvalue().decode()


def read_graphml(text: str) -> Listing:
    """Read the cables. An edge that names no ports takes the next free port of each node."""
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
    placed: list[tuple[float, Cable]] = []  # each cable with its source_index, or infinity if it has none
    for edge in root.iterfind("{*}graph/{*}edge"):
        attributes, ends = data(edge), []
        for side in ("source", "target"):
            used[device := edge.get(side, "")] += 1
            ends.append(End(device, attributes.get(f"{side}_port") or str(used[device])))
        rate_bps = parse_rate(f"{attributes['rate_bps']}bps") if attributes.get("rate_bps") else None
        written = attributes.get("source_index", "")
        index = int(written) if re.fullmatch(r"\d{1,9}", written) else math.inf
        a, b = reversed(ends) if index % 2 == 1 else ends
        placed.append((index, Cable(a, b, rate_bps)))
    cables = [cable for _, cable in sorted(placed, key=lambda pair: pair[0])]
    per_server = next((data(graph).get("gpus_per_server", "") for graph in root.iterfind("{*}graph")), "")
    return Listing(cables, int(per_server) if re.fullmatch(r"[1-9]\d{0,5}", per_server) else None)

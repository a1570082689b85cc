"""A fabric's wiring and its failures, made again from stored results."""

import re
from collections.abc import Sequence

from zcube.results.incidents import EventResult
from zcube.results.rows import RunRows
from zcube.testbed.errors import InputError
from zcube.testbed.model.events import Change, Event, timeline
from zcube.testbed.model.fabric import Fabric, Port, Switch


def stored_fabric(kind: str, rows: RunRows) -> Fabric:
    """It has the nodes, ports and rates. Results do not say how it was routed, or which GPUs share a server."""
    switches = tuple(Switch(row.node, row.role) for row in rows.nodes if row.role != "gpu")
    gpus = len(rows.nodes) - len(switches)
    nodes = {row.node: node for node, row in enumerate(rows.nodes)}
    numbers = [re.search(r"\d{0,9}$", row.port) for row in rows.ports]
    ports = tuple(
        Port(nodes[row.node], int((number and number[0]) or 0), row.rate_bps)
        for row, number in zip(rows.ports, numbers, strict=True)
    )
    own_ends = [row.own_name.partition(":") for row in rows.ports if row.own_name]
    own_names = {port.node: end[0] for port, end in zip(ports, own_ends, strict=False)}
    from_file = len(own_ends) == len(ports)
    fabric = Fabric(
        kind,
        gpus,
        gpus_per_server=1,
        nic_bps=sum(port.rate_bps for port in ports if port.node == 0),
        switches=switches,
        ports=ports,
        own_names=tuple(own_names[node] for node in range(len(nodes))) if from_file else (),
        own_ports=tuple(end[2] for end in own_ends) if from_file else (),
        switchless=any(switch.role == "router" for switch in switches),
    )
    named = list(map(fabric.port_name, range(len(ports)))) == [row.port for row in rows.ports]
    if not named or fabric.names != tuple(nodes) or not all(port.rate_bps > 0 for port in ports):
        raise InputError("ports.csv and nodes.csv do not describe one fabric; these results have been changed")
    return fabric


def stored_changes(fabric: Fabric, events: Sequence[EventResult]) -> list[tuple[str, Change]]:
    """Each moment's description, with the cables that were down or slow after it. The slow ones' rates are left out."""
    parsed = []
    for event in events:
        for action in event.what.split(", "):
            if found := re.fullmatch(r"(.+) (down|up)", action, re.DOTALL):
                parsed.append(Event.model_construct(at_s=event.at_s, **{found[2]: found[1]}))  # type: ignore[arg-type]
            elif found := re.fullmatch(r"(.+) slowed to .+", action, re.DOTALL):
                parsed.append(Event.model_construct(at_s=event.at_s, slow=found[1], rate=1.0))
            else:
                parsed.append(Event.model_construct(at_s=event.at_s, restart="controller"))
    return [(event.what, change) for event, change in zip(events, timeline(fabric, parsed), strict=False)]

"""Writes the topology files of HPCC's ns-3 model, and of SimAI, which adds servers to them.

Both keep one interface for each pair of nodes, so parallel cables are written as one link of their summed rate.
"""

import math
from collections import Counter
from collections.abc import Iterator

from zcube.testbed.io.units import format_rate
from zcube.testbed.model.fabric import Fabric, Routing

_DELAY, _NVLINK_DELAY = "0.001ms", "0.000025ms"  # as in those tools' own examples
_HEADROOM_S = 3e-6  # a port's PFC headroom holds three link delays of traffic
_RESERVE_BYTES = 4096  # for each port
_BUFFER_MIB = 32  # in both tools' example configs
_MAX_LINKS = 254 * 255  # link i has the subnet 10.(i / 254 + 1).(i % 254 + 1).0
_HPCC_MAX_PORTS, _SIMAI_MAX_PORTS = 256, 1024
_HPCC_TELEMETRY_GBPS, _HPCC_TELEMETRY_SWITCHES = {25, 50, 100, 200, 400}, 5
_SIMAI_ECN_GBPS = {25, 50, 100, 200, 400, 1600}  # the rates in SimAI.conf
_KMIN_KB_PER_GBPS, _KMAX_KB_PER_GBPS, _PMAX = 4, 16, 0.2  # as HPCC's run.py sets them

_Links = dict[tuple[int, int], float]  # the rate between two nodes


def write_hpcc(fabric: Fabric) -> str:
    links = _merged_links(fabric)
    head = [f"{len(fabric.names)} {len(fabric.switches)} {len(links)}", " ".join(map(str, fabric.switch_nodes))]
    return "\n".join([*head, *_link_lines(links, fabric.gpus, 0), ""])


def write_simai(fabric: Fabric, nvlink_bps: float, gpu_type: str = "H100") -> str:
    gpus, size, links = fabric.gpus, fabric.gpus_per_server, _merged_links(fabric)
    servers = -(-gpus // size)
    nodes = len(fabric.names) + servers
    head = [
        f"{nodes} {size} {servers} {len(fabric.switches)} {len(links) + gpus} {gpu_type}",
        " ".join(map(str, range(gpus, nodes))),
    ]
    nvlinks = (f"{gpu} {gpus + gpu // size} {_gbps(nvlink_bps)}Gbps {_NVLINK_DELAY} 0" for gpu in range(gpus))
    return "\n".join([*head, *nvlinks, *_link_lines(links, gpus, servers), ""])


def hpcc_notes(fabric: Fabric) -> list[str]:
    """What HPCC needs to run this fabric, and what it cannot express."""
    links = _merged_links(fabric)
    notes = [*_shared_notes(fabric, links, "HPCC", _HPCC_MAX_PORTS), _ecn_note(links, "HPCC")]
    if unknown := sorted(rate for rate in set(links.values()) if rate / 1e9 not in _HPCC_TELEMETRY_GBPS):
        notes.append(
            f"CC_MODE 3 (HPCC's own congestion control) cannot encode {', '.join(map(format_rate, unknown))}; "
            "use another, such as 1 (DCQCN)."
        )
    elif fabric.switchless:
        notes.append(
            f"CC_MODE 3 (HPCC's own congestion control) sees only {_HPCC_TELEMETRY_SWITCHES} routers of a path."
        )
    if _needs_relays(fabric):
        notes.append(
            "HPCC has no NVLink, so GPUs on different rails have no path there. Flows from --format hpcc-flows start "
            "at the relay, on the receiver's rail."
        )
    return notes


def simai_notes(fabric: Fabric) -> list[str]:
    """What SimAI needs to run this fabric, and what it cannot express."""
    links = _merged_links(fabric)
    notes = _shared_notes(fabric, links, "SimAI", _SIMAI_MAX_PORTS)
    if any(rate_bps / 1e9 not in _SIMAI_ECN_GBPS for rate_bps in links.values()):
        notes.append(_ecn_note(links, "SimAI"))
    if len({fabric.far_node(port) for port in fabric.ports_of[0]}) > 1:
        notes.append(
            "SimAI sends a message on one queue pair, so on one port of the NIC. Raise _QPS_PER_CONNECTION_ in its "
            "entry.h to hash a message over several."
        )
    if _needs_relays(fabric):
        notes.append("GPUs on different rails have no path in SimAI without its NVLink relay: set AS_PXN_ENABLE=1.")
    return notes


def _shared_notes(fabric: Fabric, links: _Links, simulator: str, max_ports: int) -> list[str]:
    notes = []
    if len(links) < fabric.links:
        notes.append(
            f"{simulator} uses one link between two nodes, so parallel cables become one of their summed rate: "
            f"{fabric.links:,} links became {len(links):,}. Flows cannot collide on one of those cables there, and one "
            "flow may use them all."
        )
    routing = f"{simulator} hashes each flow over the shortest paths; a topology file holds no routing policy."
    if fabric.routing is Routing.TWO_SWITCH:
        routing += " Two GPUs on one switch use only that switch, so one port of their NICs."
    notes.append(routing)
    if fabric.switchless:
        notes.append(f"Hosts do not forward in {simulator}, so each GPU's router is written as a switch.")

    ports = Counter(node for pair in links for node in pair)
    if (most := max(ports.values())) > max_ports:
        notes.append(
            f"A switch has {most:,} links, and {simulator} has room for {max_ports:,}. Set pCnt to {most + 1} in its "
            "switch-node.h and switch-mmu.h, or it overwrites its memory."
        )
    if len(links) > _MAX_LINKS:
        notes.append(f"{simulator} has addresses for {_MAX_LINKS:,} links, and this fabric has {len(links):,}.")
    reserved_mib = max(
        (fabric.capacity_bps(switch) / 8 * _HEADROOM_S + ports[switch] * _RESERVE_BYTES) / 2**20
        for switch in fabric.switch_nodes
    )
    if reserved_mib >= _BUFFER_MIB:
        notes.append(
            f"Set BUFFER_SIZE well above {math.ceil(reserved_mib)}: {simulator} takes that many MiB of each buffer "
            f"for PFC's headroom, and its example has {_BUFFER_MIB}."
        )
    return notes


def _ecn_note(links: _Links, simulator: str) -> str:
    """Give config lines for the links' rates. Their keys are rounded down, as the simulators round a link's rate."""
    rates_gbps = sorted({float(_gbps(rate_bps)) for rate_bps in set(links.values())})
    maps: dict[str, list[float]] = {
        "KMAX_MAP": [math.ceil(gbps * _KMAX_KB_PER_GBPS) for gbps in rates_gbps],
        "KMIN_MAP": [math.floor(gbps * _KMIN_KB_PER_GBPS) for gbps in rates_gbps],
        "PMAX_MAP": [_PMAX] * len(rates_gbps),
    }
    lines = [f"{simulator}'s config needs ECN thresholds for every link's rate, such as:"]
    for name, values in maps.items():
        pairs = (f"{int(gbps * 1e9)} {value}" for gbps, value in zip(rates_gbps, values, strict=True))
        lines.append(f"{name} {len(rates_gbps)} {' '.join(pairs)}")
    return "\n".join(lines)


def _needs_relays(fabric: Fabric) -> bool:
    kinds = set(fabric.gpu_islands)
    return any(a.isdisjoint(b) for a in kinds for b in kinds)


def _merged_links(fabric: Fabric) -> _Links:
    links: _Links = {}
    for a, b in zip(fabric.ports[::2], fabric.ports[1::2], strict=True):
        pair = (b.node, a.node) if (b.node, a.node) in links else (a.node, b.node)
        links[pair] = links.get(pair, 0.0) + a.rate_bps
    return links


def _link_lines(links: _Links, gpus: int, ids_skipped: int) -> Iterator[str]:
    for pair, rate_bps in links.items():
        a, b = (node + ids_skipped if node >= gpus else node for node in pair)
        yield f"{a} {b} {_gbps(rate_bps)}Gbps {_DELAY} 0"


def _gbps(rate_bps: float) -> str:
    """A rate to the nearest bit per second, with no exponent, which ns-3 cannot read."""
    return f"{rate_bps / 1e9:.9f}".rstrip("0").removesuffix(".")

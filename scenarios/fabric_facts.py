"""A fabric's size and shape, as `zcube fabric` gives them."""

from collections import Counter
from typing import Any

from controllers.policies import default_policy
from testbed.distances import distances
from testbed.fabric import Fabric
from testbed.planning.boxes import box_sizes_bps, spare_ports


def fabric_facts(fabric: Fabric) -> dict[str, Any]:
    firsts = range(0, len(fabric.ports), 2)
    cables = Counter((fabric.tier(port) == "nic", fabric.ports[port].rate_bps) for port in firsts)
    boxes_bps = box_sizes_bps(fabric)
    groups = Counter(
        (role, len(fabric.ports_of[node]), fabric.capacity_bps(node), *spare_ports(fabric, node, boxes_bps[role]))
        for node in fabric.switch_nodes
        for role in [fabric.role(node)]
    )
    return {
        "type": fabric.kind,
        "policy": default_policy(fabric),
        "gpus": fabric.gpus,
        "gpus_per_server": fabric.gpus_per_server,
        "nic_bps": fabric.nic_bps,
        "switches": len(fabric.switches),
        "links": fabric.links,
        **distances(fabric)._asdict(),
        "spare_ports": sum(group[3] * count for group, count in groups.items()),
        "switch_groups": [
            {
                "role": role,
                "count": count,
                "ports": ports,
                "capacity_bps": capacity_bps,
                "switch_bps": boxes_bps[role],
                "spare_ports": spare,
                "spare_port_bps": spare_bps,
            }
            for (role, ports, capacity_bps, spare, spare_bps), count in groups.items()
        ],
        "link_groups": [
            {"between": "gpu-switch" if to_gpu else "switch-switch", "count": count, "rate_bps": rate_bps}
            for (to_gpu, rate_bps), count in cables.items()
        ],
    }

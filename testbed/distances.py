"""Shortest paths between GPUs, whatever a routing policy does with them. GPUs never forward."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.fabric import Fabric


class Distances(NamedTuple):
    max_switch_hops: int
    mean_path_links: float


def distances(fabric: Fabric) -> Distances:
    """Over all ordered pairs of GPUs. Those on the same switches are measured once, as a group."""
    groups = Counter(
        tuple(fabric.far_node(port) - fabric.gpus for port in ports) for ports in fabric.ports_of[: fabric.gpus]
    )
    attached = np.array(list(groups)).T
    sizes = np.array(list(groups.values()), dtype=np.float64)
    between = _switch_distances(fabric)
    to_group = between[:, attached].min(axis=1)
    total, longest = 0.0, 0
    for switches, size in groups.items():
        inner_links = to_group[list(switches)].min(axis=0)
        total += size * float(inner_links @ sizes)
        longest = max(longest, int(inner_links.max()))
    return Distances(longest + 1, 2 + total / (fabric.gpus * (fabric.gpus - 1)))


def _switch_distances(fabric: Fabric) -> NDArray[np.int8]:
    count = len(fabric.switches)
    adjacent = np.zeros((count, count), dtype=np.float32)
    for index, port in enumerate(fabric.ports):
        if fabric.tier(index) == "fabric":
            adjacent[port.node - fabric.gpus, fabric.far_node(index) - fabric.gpus] = 1
    distance = np.zeros((count, count), dtype=np.int8)
    reached = np.eye(count, dtype=bool)
    while (frontier := (reached @ adjacent > 0) & ~reached).any():
        distance += ~reached
        reached |= frontier
    return distance

"""Shortest paths between GPUs, whatever a routing policy does with them. Only switches and routers forward."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.errors import InputError
from zcube.testbed.model.fabric import Fabric

UNREACHABLE = 127
MAX_SWITCHES = 16_384

_SOURCES_AT_ONCE = 512  # scipy returns 8 bytes for each pair of switches, and we keep one


class Distances(NamedTuple):
    max_switch_hops: int
    mean_path_links: float


def distances(fabric: Fabric) -> Distances:
    """The longest and the mean shortest path, over all ordered pairs of GPUs that have one.

    GPUs on the same switches are measured once, as a group.
    """
    if fabric.dims:
        means = (size * size // 4 / size if fabric.wraps_around else 1 - 1 / size for size in fabric.dims)
        return Distances(0, sum(means) * fabric.gpus / (fabric.gpus - 1))
    groups = Counter(
        tuple(fabric.far_node(port) - fabric.gpus for port in ports) for ports in fabric.ports_of[: fabric.gpus]
    )
    attached = np.array(list(groups)).T
    sizes = np.array(list(groups.values()), dtype=np.float64)
    between = switch_distances(fabric)
    to_group = between[:, attached].min(axis=1)
    total, pairs, longest = 0.0, 0.0, 0
    for switches, size in groups.items():
        inner_links = to_group[list(switches)].min(axis=0)
        joined = inner_links < UNREACHABLE
        total += size * float((inner_links[joined] * sizes[joined]).sum())  # `@` would wake BLAS threads every time
        pairs += size * (float(sizes[joined].sum()) - 1)
        longest = max(longest, int(inner_links[joined].max()))
    mean = total / max(1.0, pairs)
    return Distances(0, mean) if fabric.switchless else Distances(longest + 1, 2 + mean)


def switch_distances(fabric: Fabric) -> NDArray[np.int8]:
    """The number of links between every two switches, or `UNREACHABLE`. Index 0 is the fabric's first switch."""
    import networkx
    from scipy.sparse.csgraph import dijkstra

    count = len(fabric.switches)
    if count > MAX_SWITCHES:
        raise InputError(f"paths are searched among at most {MAX_SWITCHES:,} switches, not {count:,}; use larger ones")
    adjacent = networkx.to_scipy_sparse_array(fabric.switch_graph(), fabric.switch_nodes, dtype=float)
    distance = np.empty((count, count), dtype=np.int8)
    for first in range(0, count, _SOURCES_AT_ONCE):
        sources = np.arange(first, min(count, first + _SOURCES_AT_ONCE))
        distance[sources] = np.minimum(dijkstra(adjacent, indices=sources), UNREACHABLE)
    return distance

"""Lays a fabric out for the view. Places are shares of the picture's width and height, from its top left."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from zcube.testbed.model.fabric import Fabric, peer

MOST_GPUS_DRAWN = 128  # beyond this, a switch's GPUs are drawn as one group

_MOST_PARALLEL = 4  # more cables than this between two nodes are drawn as one link
_BELOW_THE_GPUS = ("even", "level0")  # roles of a ZCube's switches
_GROUP_GAP = 0.17
_CLUSTER_GAP = 0.2


class Shape(NamedTuple):
    """A box in the picture."""

    name: str
    kind: str  # gpu, switch or group
    x: float
    y: float
    room: float  # the width that it may take


class _Layout(NamedTuple):
    shapes: list[Shape]
    shape_of_port: list[int]
    captions: list[tuple[str, float]]  # of the rows, with their heights
    is_grid: bool = False


def scene(fabric: Fabric, rate_scale: float = 1.0) -> dict[str, Any]:
    layout = _switchless(fabric) if fabric.switchless else _in_rows(fabric)
    grouped = any(shape.kind == "group" for shape in layout.shapes)
    return {
        "names": fabric.names,
        "ownNames": fabric.own_names,
        "gpus": fabric.gpus,
        "portNodes": [port.node for port in fabric.ports],
        "portNumbers": [port.number for port in fabric.ports],
        "portRates": [round(port.rate_bps / rate_scale) for port in fabric.ports],
        "shapes": [shape._asdict() for shape in layout.shapes],
        "captions": layout.captions,
        "links": _links(fabric, layout, grouped),
        "grouped": grouped,
        "switchless": fabric.switchless,
    }


def _in_rows(fabric: Fabric) -> _Layout:
    """A row for each tier, above the GPUs. A ZCube's GPUs are between its groups of switches."""
    above, below = _switch_rows(fabric)
    count = len(above) + 1 + len(below)
    gpus_y = len(above) / (count - 1)
    shapes: list[Shape] = []
    shape_of: dict[int, int] = {}
    captions = []

    def add_row(nodes: Sequence[int], kind: str, y: float, clusters: int = 1) -> None:
        size = math.ceil(len(nodes) / clusters)
        room = (1 - _CLUSTER_GAP if clusters > 1 else 1) / clusters / size
        for place, node in enumerate(nodes):
            x = (place // size + 0.5) / clusters + (place % size - (size - 1) / 2) * room
            shape_of[node] = len(shapes)
            shapes.append(Shape(fabric.names[node], kind, x, y, room))

    for height, row in [*enumerate(above), *enumerate(below, len(above) + 1)]:
        add_row(row, "switch", height / (count - 1))
        captions.append((fabric.role(row[0]), height / (count - 1)))
    captions.append(("hosts" if fabric.hosts else "GPUs", gpus_y))
    if fabric.gpus <= MOST_GPUS_DRAWN:
        nearest = set((below or above)[-1])

        def place(gpu: int) -> float:
            leaves = [fabric.far_node(port) for port in fabric.ports_of[gpu]]
            return min(shapes[shape_of[leaf]].x for leaf in nearest.intersection(leaves) or leaves)

        # Links between two rows of m switches cross the middle at 2m − 1 places. Gaps there show that they pass by.
        clusters = 2 * len(below[0]) if below and len(below[0]) == len(above[-1]) <= fabric.gpus / 2 else 1
        add_row(sorted(range(fabric.gpus), key=place), "gpu", gpus_y, clusters)
        return _Layout(shapes, [shape_of[port.node] for port in fabric.ports], captions)

    group_of = {}
    for leaf in fabric.leaves:
        gpus = {far for port in fabric.ports_of[leaf] if (far := fabric.far_node(port)) < fabric.gpus}
        _, _, x, y, room = shapes[shape_of[leaf]]
        group_of[leaf] = len(shapes)
        group_y = y + math.copysign(_GROUP_GAP, gpus_y - y) if below else gpus_y
        shapes.append(Shape(f"{len(gpus)} GPUs", "group", x, group_y, room))
    if below:
        captions[-1:] = [("GPUs", y) for y in {shape.y for shape in shapes if shape.kind == "group"}]
    ends = zip(fabric.ports, fabric.far_nodes, strict=True)
    return _Layout(
        shapes, [shape_of[port.node] if port.node in shape_of else group_of[far] for port, far in ends], captions
    )


def _switch_rows(fabric: Fabric) -> tuple[list[Sequence[int]], list[Sequence[int]]]:
    """The rows above the GPUs and those below, each from the top."""
    import networkx

    by_role: dict[str, list[int]] = defaultdict(list)
    for switch in fabric.switch_nodes:
        by_role[fabric.role(switch)].append(switch)
    if len(by_role) > 1 and (lowest := next((role for role in _BELOW_THE_GPUS if role in by_role), None)):
        return [row for role, row in reversed(by_role.items()) if role != lowest], [by_role[lowest]]
    if len(fabric.tiers) == 1 and networkx.is_bipartite(graph := fabric.switch_graph()) and graph.edges:
        side = networkx.bipartite.color(graph)  # a ZCube from a file has no roles to tell its groups by
        if all(len({side[fabric.far_node(port)] for port in nic}) == 2 for nic in fabric.ports_of[: fabric.gpus]):
            top, bottom = ([switch for switch in fabric.switch_nodes if side[switch] == one] for one in (1, 0))
            return [top], [bottom]
    rows: list[Sequence[int]] = [fabric.tiers[0]]
    for tier in fabric.tiers[1:]:
        lower = {switch: place for place, switch in enumerate(rows[0])}
        middles = {
            switch: fmean(lower[far] for port in fabric.ports_of[switch] if (far := fabric.far_node(port)) in lower)
            for switch in tier
        }
        rows.insert(0, sorted(tier, key=middles.__getitem__))
    return rows, []


def _switchless(fabric: Fabric) -> _Layout:
    """A grid, or else a ring. A GPU and its router are one shape."""
    dims = _grid_dims(fabric)
    is_grid = len(dims) > 1
    places = _on_grid(dims) if is_grid else _on_ring(fabric.gpus)
    shapes = [Shape(name, "gpu", *place) for name, place in zip(fabric.names, places, strict=False)]
    return _Layout(shapes, [port.node % fabric.gpus for port in fabric.ports], [], is_grid)


def _on_ring(gpus: int) -> Iterator[tuple[float, float, float]]:
    for gpu in range(gpus):
        angle = 2 * math.pi * gpu / gpus
        yield 0.5 + 0.45 * math.sin(angle), 0.5 - 0.5 * math.cos(angle), 2 / gpus


def _on_grid(dims: list[int]) -> Iterator[tuple[float, float, float]]:
    """The first two dimensions make a layer. Layers lie side by side, in several rows if there are many."""
    columns, rows, layers = dims[0], dims[1], math.prod(dims[2:])
    across = min(layers, math.ceil(math.sqrt(4 * layers * rows / columns)))
    width, height = across * (columns + 1) - 1, math.ceil(layers / across) * (rows + 1) - 1
    for layer, row, column in itertools.product(range(layers), range(rows), range(columns)):
        x, y = layer % across * (columns + 1) + column, layer // across * (rows + 1) + row
        yield (x + 0.5) / width, (y + 0.3) / (height - 0.4), 0.9 / width


def _grid_dims(fabric: Fabric) -> list[int]:
    """The sizes of a torus or mesh, found from its cables, since results do not store them. Empty if it is neither."""
    cabled = {
        (fabric.ports[port].node % fabric.gpus, fabric.far_node(port) % fabric.gpus)
        for port in range(len(fabric.ports))
    }
    dims, stride = [], 1
    while stride < fabric.gpus:
        size = 1
        while ((size - 1) * stride, size * stride) in cabled:
            size += 1
        if size == 1:
            return []
        dims.append(size)
        stride *= size
    return dims if stride == fabric.gpus else []


def _links(fabric: Fabric, layout: _Layout, grouped: bool) -> list[dict[str, Any]]:
    """Each has the `ports` that lead from its shape `a` to `b`. Parallel links have different `lane`s, around 0."""
    between: dict[tuple[int, int], list[int]] = defaultdict(list)
    for port in range(0, len(fabric.ports), 2):
        first = min(port, peer(port), key=layout.shape_of_port.__getitem__)
        between[layout.shape_of_port[first], layout.shape_of_port[peer(first)]].append(first)
    steps = [_step(layout.shapes[a], layout.shapes[b]) for a, b in between]
    shortest: dict[float, float] = {}  # by direction
    for direction, length in steps:
        shortest[direction] = min(length or math.inf, shortest.get(direction, math.inf))
    links = []
    for ((a, b), ports), (direction, length) in zip(between.items(), steps, strict=True):
        # A straight link would pass through the shapes between its ends.
        curved = length > 1.5 * shortest[direction] if layout.is_grid else not fabric.switchless and direction == 0
        bundles = [ports] if grouped or len(ports) > _MOST_PARALLEL else [[port] for port in ports]
        links += [
            {"a": a, "b": b, "ports": bundle, "lane": place - (len(bundles) - 1) / 2, "curved": curved}
            for place, bundle in enumerate(bundles)
        ]
    return links


def _step(a: Shape, b: Shape) -> tuple[float, float]:
    """The direction from one shape to the other, where 0 is level, and the distance."""
    return round(math.atan2(b.y - a.y, b.x - a.x) % math.pi, 4), math.hypot(b.x - a.x, b.y - a.y)

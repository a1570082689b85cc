"""The cables of the demo's two fabrics, from the fabric builder, and their paths, from the routing policies."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import zcube
from figures.drawing import WIDTH, Box, Drawing, Point, above_or_below, spread
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.fabric import Fabric

ZCUBE = "zcube,gpus=32,per_switch=8"
ROFT = "roft,gpus=32,per_leaf=4"
SENDER, RECEIVER = "g0", "g21"

_GPU_PITCH = 24
_PATH_STYLES = ("blue thick", "orange thick dashed")


def roft() -> Drawing:
    fabric = build_fabric(ROFT)
    drawing = Drawing(425, "A rail-optimised fat-tree of 32 GPUs, with one rail and one path marked")
    switches = _row(fabric, "spine", 40, margin=200) | _row(fabric, "leaf", 170, margin=62)
    gpus = _servers(drawing, fabric, 310)
    boxes = switches | gpus
    rail = [fabric.names[gpu] for gpu in range(0, fabric.gpus, fabric.gpus_per_server)]
    for a, b in _cables(fabric):
        drawing.line(above_or_below(boxes[a], boxes[b]), "cable blue" if a in rail else "cable")
    path = zcube.route(ROFT, SENDER, RECEIVER)["paths"][0]
    for a, b in pairwise(path):
        drawing.line(above_or_below(boxes[a], boxes[b]), "path orange thick dashed")
    for name, box in boxes.items():
        drawing.node(box, name, "pale-blue" if name in rail else "")
    drawing.legend((20, 378), "blue", "rail 0: the first GPU of every server")
    drawing.legend((400, 378), "orange thick dashed", " → ".join(path))
    drawing.source(f"{ROFT}: every cable carries {fabric.nic_bps / 1e9:.0f} Gb/s in each direction")
    return drawing


def zcube_wiring() -> Drawing:
    fabric = build_fabric(ZCUBE)
    drawing = Drawing(610, "A ZCube of 32 GPUs: the cables of the GPUs, and the cables between the switches")
    cables = list(_cables(fabric))
    gpu_rate, switch_rate = (fabric.ports[port].rate_bps / 1e9 for port in (0, -1))

    drawing.text(
        (14, 22), f"Each GPU has a {gpu_rate:.0f} Gb/s cable to an odd switch, and one to an even switch", "bold"
    )
    gpus = _servers(drawing, fabric, 200, named=False)
    boxes = _row(fabric, "odd", 66) | gpus | _row(fabric, "even", 300)
    marked = {RECEIVER: "pale-blue"}
    for gpu, switch in cables:
        if gpu in gpus:
            drawing.line(above_or_below(boxes[gpu], boxes[switch]), "cable blue thick" if gpu in marked else "cable")
    for name, box in boxes.items():
        drawing.node(box, name, marked.get(name, ""))
    drawing.text((14, 110), "port 0")
    drawing.text((14, 280), "port 1")
    drawing.legend((20, 344), "blue thick", f"the two cables of {RECEIVER}")

    drawing.text(
        (14, 392), f"The same switches: each odd one has a {switch_rate:.0f} Gb/s cable to each even one", "bold"
    )
    boxes = _row(fabric, "odd", 436) | _row(fabric, "even", 552)
    _draw_switches(drawing, fabric, boxes)
    drawing.source(ZCUBE)
    return drawing


def zcube_paths() -> Drawing:
    fabric = build_fabric(ZCUBE)
    drawing = Drawing(370, f"The two paths from {SENDER} to {RECEIVER} in a ZCube, which share no cable")
    boxes = _row(fabric, "odd", 70, margin=190) | _row(fabric, "even", 220, margin=190)
    _draw_switches(drawing, fabric, boxes)
    sender, receiver = Box(50, 145, 56), Box(WIDTH - 50, 145, 56)
    paths: list[list[str]] = zcube.route(ZCUBE, SENDER, RECEIVER)["paths"]
    for port, (path, style) in enumerate(zip(paths, _PATH_STYLES, strict=True)):
        first, second = boxes[path[1]], boxes[path[2]]
        for points in (_corner(sender, first), above_or_below(first, second), _around(second, receiver)):
            drawing.line(points, f"path {style} arrow")
        drawing.legend((20, 292 + 24 * port), style, f"from port {port}: " + " → ".join(path))
    drawing.node(sender, SENDER)
    drawing.node(receiver, RECEIVER)
    drawing.source(f"{ZCUBE}, with the policy two-path. The other GPUs are not shown.")
    return drawing


def _cables(fabric: Fabric) -> Iterator[tuple[str, str]]:
    """The names at both ends of each cable. A GPU comes before its switch."""
    for port in fabric.cabled_ports:
        a, b = sorted((fabric.ports[port].node, fabric.far_node(port)))
        yield fabric.names[a], fabric.names[b]


def _row(fabric: Fabric, role: str, y: float, margin: float = 111) -> dict[str, Box]:
    names = [switch.name for switch in fabric.switches if switch.role == role]
    return {name: Box(x, y) for name, x in zip(names, spread(len(names), margin, WIDTH - margin), strict=True)}


def _servers(drawing: Drawing, fabric: Fabric, y: float, named: bool = True) -> dict[str, Box]:
    """Draw a frame for each server, and return the places of the GPUs in those frames."""
    size, boxes = fabric.gpus_per_server, {}
    for server, x in enumerate(spread(fabric.gpus // size, 111, WIDTH - 111)):
        drawing.box(Box(x, y + 11 * named, size * _GPU_PITCH + 6, 36 + 22 * named), "group")
        if named:
            drawing.text((x, y + 27), f"server {server}", "centre small")
        for rank in range(size):
            boxes[fabric.names[server * size + rank]] = Box(x + _GPU_PITCH * (rank - (size - 1) / 2), y, 22, 26)
    return boxes


def _draw_switches(drawing: Drawing, fabric: Fabric, boxes: Mapping[str, Box]) -> None:
    for a, b in _cables(fabric):
        if a in boxes and b in boxes:
            drawing.line(above_or_below(boxes[a], boxes[b]), "cable")
    for name, box in boxes.items():
        drawing.node(box, name)


def _corner(gpu: Box, switch: Box) -> Sequence[Point]:
    """From a GPU to the first switch of a row."""
    return [gpu.top() if switch.y < gpu.y else gpu.bottom(), (gpu.x, switch.y), switch.left()]


def _around(switch: Box, gpu: Box) -> Sequence[Point]:
    """From a switch to a GPU, outside the two rows of switches."""
    if switch.y < gpu.y:
        return [switch.top(), (switch.x, switch.y - 42), (gpu.x, switch.y - 42), gpu.top()]
    return [switch.bottom(), (switch.x, switch.y + 42), (gpu.x, switch.y + 42), gpu.bottom()]

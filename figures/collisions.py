"""Queue pairs that share a link: by chance on a fat-tree, and because the paths are fixed on a ZCube."""

from collections import Counter

from figures.drawing import Box, Drawing, spread
from figures.runs import paths_in, results_of

_LANE = 7  # the distance between the lines of two queue pairs on one link


def ecmp_collision() -> Drawing:
    with results_of("ecmp-collision", "fluid", "roft") as results:
        transfers = results.transfers.query("start_s == 0")
        ports = results.ports
    paths = [path for cell in transfers["paths"] for path in paths_in(cell)]
    (leaf_name,) = {path[1] for path in paths}
    uplinks = ports[(ports["node"] == leaf_name) & (ports["tier"] == "fabric")]
    offered_bps = uplinks["rate_bps"].iloc[0] * len(transfers) / len(paths)  # a NIC is as fast as an uplink

    drawing = Drawing(380, "ECMP puts eight queue pairs unevenly on the four uplinks of a leaf")
    leaf = Box(350, 175, 72, 190)
    rows, entries = spread(len(transfers), 70, 280), spread(len(transfers), -70, 70)
    drawing.text((14, 24), "Time of the transfer", "bold")
    for transfer, y, entry in zip(transfers.itertuples(), rows, entries, strict=True):
        gpu = Box(150, y, 56)
        for lane in _lanes(len(paths_in(transfer.paths))):
            drawing.line([gpu.right(lane), leaf.left(entry + lane)], "path blue")
        drawing.node(gpu, transfer.src)
        drawing.text((100, y), f"{1000 * transfer.completion_s:.0f} ms", "right")

    drawing.text((610, 24), "Offered to the uplink", "bold")
    queue_pairs = Counter(path[2] for path in paths)
    for uplink, y, entry in zip(uplinks.itertuples(), rows, entries, strict=True):
        spine, count = Box(560, y, 72, 38), queue_pairs[uplink.peer]
        overloaded = count * offered_bps > uplink.rate_bps
        if not count:
            drawing.line([leaf.right(entry), spine.left()], "cable")
        for lane in _lanes(count):
            drawing.line(
                [leaf.right(entry + lane), spine.left(lane)], "path orange dashed" if overloaded else "path blue"
            )
        drawing.node(spine, uplink.peer)
        load = f"{count} × {offered_bps / 1e9:.0f} = {count * offered_bps / 1e9:.0f} Gb/s" if count else "nothing"
        limit = f"\nover its {uplink.rate_bps / 1e9:.0f} Gb/s" if overloaded else ""
        drawing.text((610, y), load + limit, "bold" if overloaded else "")
    drawing.node(leaf, leaf_name)
    drawing.legend((20, 332), "blue", "a queue pair")
    drawing.legend((210, 332), "orange dashed", "a queue pair on an overloaded link")
    drawing.source("The first round of the scenario ecmp-collision, on the fluid engine with seed 1")
    return drawing


def transpose() -> Drawing:
    with results_of("transpose", "fluid", "zcube") as results:
        paths = [path for cell in results.transfers["paths"] for path in paths_in(cell)]
        rates_bps = {(port.node, port.peer): port.rate_bps for port in results.ports.itertuples()}
    near_name, far_name = min((path[1], path[2]) for path in paths)
    sharing = [path for path in paths if path[1:3] == [near_name, far_name]]

    drawing = Drawing(330, "In the transpose pattern, the fixed paths of seven transfers share one link of a ZCube")
    near, far = Box(260, 160, 72, 90), Box(580, 160, 72, 90)
    drawing.text((70, 20), "Senders", "centre bold")
    drawing.text((770, 20), "Receivers", "centre bold")
    for path, y, lane in zip(sharing, spread(len(sharing), 55, 265), _lanes(len(sharing)), strict=True):
        sender, receiver = Box(70, y, 56, 26), Box(770, y, 56, 26)
        drawing.line([sender.right(), near.left(lane)], "path blue")
        drawing.line([near.right(lane), far.left(lane)], "path orange dashed")
        drawing.line([far.right(lane), receiver.left()], "path blue")
        drawing.node(sender, path[0])
        drawing.node(receiver, path[-1])
    drawing.node(near, near_name)
    drawing.node(far, far_name)
    offered_bps = sum(rates_bps[path[0], near_name] for path in sharing)
    drawing.text((420, 102), f"{len(sharing)} queue pairs offer\n{offered_bps / 1e9:,.0f} Gb/s", "centre bold")
    drawing.text((420, 210), f"to one link of {rates_bps[near_name, far_name] / 1e9:.0f} Gb/s", "centre bold")
    drawing.source("One link in the scenario transpose: a ZCube of 64 GPUs, on the fluid engine")
    return drawing


def _lanes(count: int) -> list[float]:
    return [_LANE * (lane - (count - 1) / 2) for lane in range(count)]

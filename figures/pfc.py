"""The ports that PFC pauses for one congested link, and the transfer that is their victim."""

from itertools import pairwise

from figures.drawing import Box, Drawing, spread
from figures.runs import paths_in, results_of

_COLUMNS = (190, 360, 540, 700)


def pauses() -> Drawing:
    with results_of("pfc-victim", "roce", "zcube-pfc") as results:
        transfers, ports, all_pauses = results.transfers, results.ports, results.pauses
    links = {port.port: (port.node, port.peer) for port in ports.itertuples()}
    (victim,) = transfers.query("victim == 1").itertuples()
    victims_ports = [port for port, link in links.items() if link[0] == victim.src]
    root = all_pauses[all_pauses["port"].isin(victims_ports)]["root"].mode()[0]
    root_link = links[root]
    paused = {links[port] for port in all_pauses[all_pauses["root"] == root]["port"]}

    # The victim's path to the root's switch, and the incast's paths that run beside it.
    (victims_path,) = (path for path in paths_in(victim.paths) if path[2] == root_link[0])
    incast = [path for cell in transfers["paths"] for path in paths_in(cell) if tuple(path[2:]) == root_link]
    paths = sorted(
        [*incast, victims_path], key=lambda path: (path[1] == victims_path[1], path is victims_path, path[1])
    )
    boxes: dict[str, Box] = {}
    for column, x in enumerate(_COLUMNS):
        names = list(dict.fromkeys(path[column] for path in paths))
        top, bottom = (30, 302) if column == 0 else (64, 251)
        boxes |= {name: Box(x, y, 64, 26) for name, y in zip(names, spread(len(names), top, bottom), strict=True)}

    drawing = Drawing(410, "PFC pauses spread back from one congested link, and stop a transfer that never uses it")
    for a, b in dict.fromkeys(link for path in paths for link in pairwise(path)):
        style = "paused orange dashed" if (a, b) in paused else "root black thick" if (a, b) == root_link else "blue"
        drawing.line([boxes[a].right(), boxes[b].left()], f"path {style}")
    for name, box in boxes.items():
        drawing.node(box, name, "pale-blue" if name in (victim.src, victim.dst) else "")
    drawing.text((14, 149), f"{len(incast)} GPUs send\nto {root_link[1]}")
    drawing.text((14, boxes[victim.src].y), f"Victim:\n{victim.src} sends to {victim.dst}", "bold")
    drawing.text((_COLUMNS[-1] - 56, 122), "Root: the\ncongested link", "bold")
    drawing.legend((20, 352), "orange dashed", "paused by PFC")
    drawing.legend((220, 352), "black thick", "congested")
    drawing.legend((390, 352), "blue", "neither")
    drawing.text((826, 352), "Data moves from left to right.", "right")
    drawing.source(f"The paths through {root_link[0]} in the scenario pfc-victim, on a ZCube and the roce engine")
    return drawing

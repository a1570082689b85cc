"""A Dragonfly, and a scheduler that suits it. docs/plugins.md shows how to use them."""

from itertools import combinations

import zcube


@zcube.topology("dragonfly", search={"groups": [2, 4, 8], "per_group": [2, 4, 8], "cables": [1, 2, 4]})
def dragonfly(net, groups=4, per_group=2, cables=2):
    """Every two switches of a group are linked, and so are every two groups (Kim et al., ISCA 2008)."""
    switches = [[net.add_switch() for _ in range(per_group)] for _ in range(groups)]
    for gpu in net.gpus:
        group, place = divmod(gpu * groups * per_group // len(net.gpus), per_group)
        net.add_link(gpu, switches[group][place])
    for group in switches:
        for a, b in combinations(group, 2):
            net.add_link(a, b, cables=cables)
    for a, b in combinations(range(groups), 2):
        # A group's switches take its links to the other groups in turn.
        net.add_link(switches[a][(b - 1) % per_group], switches[b][a % per_group], cables=cables)


@zcube.scheduler("quiet-and-near")
def quiet_and_near(candidate):
    """Prefer a receiver whose paths have room. Among those, prefer the fewest hops."""
    hops = min(len(path.ports) for path in candidate.paths)
    return candidate.crowding + 0.01 * hops

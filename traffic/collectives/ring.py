"""Ring collectives. There is one ring for each rail, and it leaves every server by that rail's NIC."""

from traffic.collectives.program import Program, Ready


def ring(program: Program, ready: Ready, size_bytes: float, steps: int) -> Ready:
    """In each step every GPU passes on one chunk of each ring.

    A chunk takes as many steps to cross a server as it has GPUs. Those are sent as one transfer, with NVLink's
    share of them timed beside it.
    """
    fabric = program.fabric
    gpus, size = fabric.gpus, fabric.gpus_per_server
    order = _snake(fabric.dims) if fabric.dims else list(range(gpus))
    following = dict(zip(order, order[size:] + order[:size], strict=True))
    program.expect(gpus * -(-steps // size))
    for step in range(0, steps, size):
        passed = min(size, steps - step) * size_bytes / size / gpus
        awaited = [[program.over_nvlink([own], (size - 1) * passed)] for own in ready]
        for src, dst in following.items():
            awaited[src].append(node := program.send(ready[src], src, dst, passed))
            awaited[dst].append(node)
        ready = [program.wait(own) for own in awaited]
    return ready


def _snake(dims: tuple[int, ...]) -> list[int]:
    """Every GPU of a grid, each beside the one before."""
    order = [0]
    for size in dims:
        order = [gpu + place * len(order) for place in range(size) for gpu in order[:: -1 if place % 2 else 1]]
    return order

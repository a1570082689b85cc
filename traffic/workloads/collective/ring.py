"""Ring collectives: a reduce-scatter, an all-gather, or one and then the other."""

import math

from zcube.traffic.workloads.collective.program import Program, Ready


def ring(program: Program, ready: Ready, size_bytes: float, scatter: bool, gather: bool) -> Ready:
    if not (dims := program.fabric.dims):
        return _by_rail(program, ready, size_bytes, (scatter + gather) * (len(ready) - 1))
    program.expect(2 * len(ready) * len(dims) * sum(size - 1 for size in dims) * (scatter + gather))
    chunks = []
    for first in range(len(dims)):
        order = [(first + turn) % len(dims) for turn in range(len(dims))]
        phases = [(dim, math.prod(dims[done] for done in order[: turn + 1])) for turn, dim in enumerate(order)]
        own = ready
        for dim, pieces in phases * scatter + phases[::-1] * gather:
            own = _along(program, own, dim, size_bytes / len(dims) / pieces)
        chunks.append(own)
    return [program.wait(own) for own in zip(*chunks, strict=True)]


def _by_rail(program: Program, ready: Ready, size_bytes: float, steps: int) -> Ready:
    """There is one ring for each rail, and it leaves every server by that rail's NIC.

    A piece takes as many steps to cross a server as it has GPUs. Those are sent as one transfer, with NVLink's
    share of them timed beside it.
    """
    gpus, size = len(ready), program.fabric.gpus_per_server
    program.expect(gpus * -(-steps // size))
    for step in range(0, steps, size):
        passed = min(size, steps - step) * size_bytes / size / gpus
        inside = [program.over_nvlink([own], (size - 1) * passed) for own in ready]
        sent = program.exchange(ready, ((src, (src + size) % gpus, passed) for src in range(gpus)))
        ready = [program.wait(own) for own in zip(sent, inside, strict=True)]
    return ready


def _along(program: Program, ready: Ready, dim: int, piece_bytes: float) -> Ready:
    """Round every line of one dimension, with half of each piece going each way."""
    size = program.fabric.dims[dim]
    for _ in range(size - 1):
        pairs = ((src, program.fabric.along(src, dim, step)) for src in range(len(ready)) for step in (1, -1))
        ready = program.exchange(ready, ((*pair, piece_bytes / 2) for pair in pairs))
    return ready

"""All-to-all, by the algorithm that suits the fabric. GPU s has `sends[s] × takes[d]` bytes for GPU d."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zcube.traffic.workloads.collective.program import Program, Ready

Weights = NDArray[np.float64]


def all_to_all(
    program: Program, ready: Ready, sends: Weights, takes: Weights, pxn: bool, at_once: int | None = None
) -> Ready:
    if dims := program.fabric.dims:
        program.expect(len(ready) * len(dims) * sum(size - 1 for size in dims))
        chunks = [_by_dimension(program, ready, sends / len(dims), takes, first) for first in range(len(dims))]
        return [program.wait(own) for own in zip(*chunks, strict=True)]
    return _direct(program, ready, sends, takes, pxn, at_once)


def _direct(program: Program, ready: Ready, sends: Weights, takes: Weights, pxn: bool, at_once: int | None) -> Ready:
    """To so many of the following servers at a time, or to all.

    With PXN, what a server has for a GPU gathers over NVLink at that GPU's rail, and goes as one.
    """
    gpus, size = len(ready), program.fabric.gpus_per_server
    program.expect(gpus * (gpus - size) // (size if pxn else 1))
    server_sends, server_takes = (np.repeat(own.reshape(-1, size).sum(axis=1), size) for own in (sends, takes))
    own_takes = np.tile(takes.reshape(-1, size).sum(axis=0), gpus // size) if pxn else takes
    leaving, coming = sends * ((takes.sum() if pxn else server_takes) - own_takes), (server_sends - sends) * own_takes
    server_ready = [program.wait(ready[first : first + size]) for first in range(0, gpus, size)]
    inside = [program.over_nvlink([server_ready[gpu // size]], max(leaving[gpu], coming[gpu])) for gpu in range(gpus)]
    ready, volumes = ([server_ready[gpu // size] for gpu in range(gpus)], server_sends) if pxn else (ready, sends)
    stride = size * (at_once or gpus)
    for nearest in range(size, gpus, stride):
        aheads = range(nearest, min(gpus, nearest + stride))
        pairs = (
            (src, (src - src % size + ahead) % gpus)
            for src in range(gpus)
            for ahead in (aheads[src % size :: size] if pxn else aheads)
        )
        ready = program.exchange(ready, ((src, dst, volumes[src] * takes[dst]) for src, dst in pairs))
    return [program.wait(own) for own in zip(ready, inside, strict=True)]


def _by_dimension(program: Program, ready: Ready, sends: Weights, takes: Weights, first: int) -> Ready:
    """One chunk. After a dimension's turn, each byte is at a GPU that has its receiver's place in that dimension."""
    dims, done = program.fabric.dims, list[int]()
    for turn in range(len(dims)):
        dim = (first + turn) % len(dims)
        held = _summed(sends, dims, done)
        done.append(dim)
        wanted = _summed(takes, dims, [other for other in range(len(dims)) if other not in done])
        pairs = (
            (src, program.fabric.along(src, dim, step)) for src in range(len(ready)) for step in range(1, dims[dim])
        )
        ready = program.exchange(ready, ((src, dst, held[src] * wanted[dst]) for src, dst in pairs))
    return ready


def _summed(weights: Weights, dims: Sequence[int], over: Sequence[int]) -> Weights:
    """For each GPU, the total of those that differ from it only in those dimensions."""
    grid = weights.reshape(dims, order="F")
    return np.broadcast_to(grid.sum(axis=tuple(over), keepdims=True), grid.shape).ravel(order="F")

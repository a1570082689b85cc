"""A program is a graph of transfers and waits. Its workload starts each node when the nodes before it are done."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.limits import check_transfer_count
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.workload import Planned, Transfer, Workload, WorkloadNetwork

ReadyNodes = Sequence[int]  # for each GPU, the node that must be done before the GPU can continue
Gpus = NDArray[np.int64]
Subject = TypeVar("Subject")


class Span(NamedTuple):
    """A timed part of a program: from when the last GPU was ready to start it until the last GPU finished it."""

    name: str
    time_s: float | None
    latency_s: float  # the part of the time that is hop latency, along the slowest chain of transfers


@dataclass(frozen=True)
class ProgramRecord(Generic[Subject]):
    subject: Subject  # what the program describes, such as a collective's settings or a decode step
    spans: list[Span]

    def named(self, name: str) -> list[Span]:
        return [span for span in self.spans if span.name == name]


def mean_time_s(spans: Sequence[Span]) -> float | None:
    """Return the mean time of the spans, or None if any of them never ended."""
    times_s = [span.time_s for span in spans if span.time_s is not None]
    return fmean(times_s) if len(times_s) == len(spans) else None


class Program:
    """Builds the graph. A node is known by its number, and node 0 is the start.

    There may be millions of nodes, so they are kept in arrays.
    """

    def __init__(self, fabric: Fabric, nvlink_bps: float) -> None:
        self.fabric = fabric
        self.nvlink_bps = nvlink_bps
        self.spans: list[tuple[str, int, int]] = []
        self.transfer_count = 0
        # By node. A wait has no bytes, and a transfer does not wait.
        self.waits_s, self.sizes_bytes = array("d", [0]), array("q", [0])
        self.senders, self.receivers = array("i", [0]), array("i", [0])
        self._earlier, self._later = array("i"), array("i")  # by edge: a node, and one that must wait for it

    def start(self) -> ReadyNodes:
        return [0] * self.fabric.gpus

    def wait(self, after: Iterable[int], wait_s: float = 0.0) -> int:
        """Add a node that is done `wait_s` after all the nodes in `after`, and return it."""
        node, earlier = len(self.waits_s), set(after)
        self._earlier.extend(earlier)
        self._later.extend([node] * len(earlier))
        self.waits_s.append(wait_s)
        self.sizes_bytes.append(0)
        self.senders.append(0)
        self.receivers.append(0)
        return node

    def over_nvlink(self, after: Iterable[int], size_bytes: float) -> int:
        return self.wait(after, 8 * size_bytes / self.nvlink_bps)

    def exchange(self, ready: ReadyNodes, src: Gpus, dst: Gpus, size_bytes: NDArray[np.float64] | float) -> ReadyNodes:
        """Add a transfer from each of `src` to the same element of `dst`. Each starts when its sender is ready.

        Returns a node for each GPU, which is done when all that the GPU sends and receives has arrived.
        """
        self.transfer_count += len(src)
        transfers = len(self.waits_s) + np.arange(len(src))
        done, ready_nodes = len(self.waits_s) + len(src) + np.arange(len(ready)), np.array(ready)
        sizes_bytes = np.maximum(1, np.round(np.broadcast_to(size_bytes, len(src))))
        none = np.zeros(len(done))
        _extend(self.waits_s, np.zeros(len(src)), none)
        _extend(self.sizes_bytes, sizes_bytes, none)
        _extend(self.senders, src, none)
        _extend(self.receivers, dst, none)
        _extend(self._earlier, ready_nodes[src], transfers, transfers, ready_nodes)
        _extend(self._later, transfers, done[src], done[dst], done)
        nodes: list[int] = done.tolist()
        return nodes

    def pairs_along(self, dim: int, steps: Sequence[int]) -> tuple[Gpus, Gpus]:
        """Senders and receivers in a grid: each GPU, with those that are each of `steps` further along a dimension."""
        gpus = range(self.fabric.gpus)
        receivers = [self.fabric.along(src, dim, step) for src in gpus for step in steps]
        return np.repeat(gpus, len(steps)), np.array(receivers, np.int64)

    def check_room_for(self, transfers: int) -> None:
        """Raise an InputError if this many more transfers would exceed the limit. Call it before building them."""
        check_transfer_count(self.transfer_count + transfers)

    def check_room_for_repeats(self, times: int) -> None:
        """Raise an InputError if so many times what has been built would exceed the limit."""
        check_transfer_count(self.transfer_count * times)

    def predecessor_counts(self) -> list[int]:
        counts: list[int] = np.bincount(self._later, minlength=len(self.waits_s)).tolist()
        return counts

    def take_successors(self) -> tuple[Sequence[int], Sequence[int]]:
        """Returns `nodes` and `first`. Those that wait for node n are `nodes[first[n] : first[n + 1]]`, in order.

        The program then forgets its edges, to free their memory.
        """
        nodes, first = array("i"), array("i", [0])
        _extend(nodes, np.asarray(self._later)[np.lexsort((self._later, self._earlier))])
        _extend(first, np.bincount(self._earlier, minlength=len(self.waits_s)).cumsum())
        self._earlier, self._later = array("i"), array("i")
        return nodes, first

    def add_span(self, name: str, ready: ReadyNodes, done: ReadyNodes) -> int:
        """Record a span. Returns the node at its end."""
        self.spans.append((name, self.wait(ready), end := self.wait(done)))
        return end


@dataclass
class ProgramWorkload(Workload, Generic[Subject]):
    """Builds a program and plays it. It is built at the start of a run, because the algorithm depends on the fabric.

    On every engine, hop latency is a wait after the transfer's last byte; no link delays a frame.
    """

    subject: Subject
    write: Callable[[Program], None]
    hop_latency_s: float

    waits_for_slowest = True

    def planned(self, fabric: Fabric) -> Planned:
        program = Program(fabric, math.inf)
        self.write(program)
        nodes = np.flatnonzero(program.sizes_bytes)
        return Planned(len(nodes), lambda index: (program.senders[nodes[index]], program.receivers[nodes[index]]))

    def begin(self, network: WorkloadNetwork) -> None:
        self._program = program = Program(network.fabric, network.nvlink_bps)
        self.write(program)
        self._unfinished_before = program.predecessor_counts()
        self._successors, self._first_successor = program.take_successors()
        self._done_s: list[float | None] = [None] * len(program.waits_s)
        self._latency_s = array("d", [0]) * len(program.waits_s)
        self._arrivals: dict[float, array[int]] = {}  # by time, the transfers that will be done then
        self._shared_int = Memo[int, int](int)  # millions of transfers have a few GPUs and sizes between them
        network.call_at(0.0, partial(self._done, network, 0, 0.0))

    def record(self) -> ProgramRecord[Subject]:
        spans = []
        for name, first, last in self._program.spans:
            began_s, ended_s = self._done_s[first], self._done_s[last]
            time_s = None if began_s is None or ended_s is None else ended_s - began_s
            spans.append(Span(name, time_s, max(0.0, self._latency_s[last] - self._latency_s[first])))
        return ProgramRecord(self.subject, spans)

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        node, time_s = transfer.id, network.now_s
        if self.hop_latency_s:
            latency_s = network.cables_crossed() * self.hop_latency_s
            self._latency_s[node] += latency_s
            time_s += latency_s
        if time_s not in self._arrivals:
            self._arrivals[time_s] = array("i")
            network.call_at(time_s, partial(self._arrive, network, time_s))
        self._arrivals[time_s].append(node)

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        """Everything that depends on the lost transfer waits for ever, as in a real collective."""

    def _arrive(self, network: WorkloadNetwork, time_s: float) -> None:
        for node in self._arrivals.pop(time_s):
            self._done(network, node, time_s)

    def _done(self, network: WorkloadNetwork, first: int, now_s: float) -> None:
        program, unfinished_before, shared = self._program, self._unfinished_before, self._shared_int
        done = [first]
        for node in done:
            self._done_s[node] = now_s
            for later in self._successors[self._first_successor[node] : self._first_successor[node + 1]]:
                unfinished_before[later] -= 1
                if unfinished_before[later]:
                    continue
                self._latency_s[later] = self._latency_s[node]
                if size_bytes := program.sizes_bytes[later]:
                    src, dst = program.senders[later], program.receivers[later]
                    network.send(Transfer(later, shared[src], shared[dst], shared[size_bytes], True))
                elif wait_s := program.waits_s[later]:
                    network.call_at(now_s + wait_s, partial(self._done, network, later, now_s + wait_s))
                else:
                    done.append(later)


def _extend(column: "array[Any]", *parts: NDArray[Any]) -> None:
    for part in parts:
        column.frombytes(part.astype(column.typecode).tobytes())

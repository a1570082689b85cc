"""A program is a graph of transfers and waits. Its workload starts each node when the nodes before it are done."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.workload import Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.settings import check_transfer_count

ReadyNodes = Sequence[int]  # for each GPU, the node that must be done before the GPU can continue
Subject = TypeVar("Subject")


class _Node(NamedTuple):
    after: tuple[int, ...]  # the nodes that must be done first
    wait_s: float = 0.0
    transfer: tuple[int, int, int] | None = None  # sender, receiver, bytes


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
    """Builds the graph. A node is known by its index in `nodes`, and node 0 is the start."""

    def __init__(self, fabric: Fabric, nvlink_bps: float) -> None:
        self.fabric = fabric
        self.nvlink_bps = nvlink_bps
        self.nodes = [_Node(())]
        self.spans: list[tuple[str, int, int]] = []
        self._transfers = 0

    def start(self) -> ReadyNodes:
        return [0] * self.fabric.gpus

    def wait(self, after: Iterable[int], wait_s: float = 0.0) -> int:
        """Add a node that is done `wait_s` after all the nodes in `after`, and return it."""
        self.nodes.append(_Node(tuple(dict.fromkeys(after)), wait_s))
        return len(self.nodes) - 1

    def over_nvlink(self, after: Iterable[int], size_bytes: float) -> int:
        return self.wait(after, 8 * size_bytes / self.nvlink_bps)

    def exchange(self, ready: ReadyNodes, transfers: Iterable[tuple[int, int, float]]) -> ReadyNodes:
        """Add transfers, given as sender, receiver and bytes. Each starts when its sender is ready.

        Returns a node for each GPU, which is done when all that the GPU sends and receives has arrived.
        """
        awaited_by_gpu = [[node] for node in ready]
        for src, dst, size_bytes in transfers:
            for gpu in (src, dst):
                awaited_by_gpu[gpu].append(len(self.nodes))
            self.nodes.append(_Node((ready[src],), 0.0, (src, dst, max(1, round(size_bytes)))))
            self._transfers += 1
        return [self.wait(nodes) for nodes in awaited_by_gpu]

    def check_room_for(self, transfers: int) -> None:
        """Raise an InputError if this many more transfers would exceed the limit. Call it before building them."""
        check_transfer_count(self._transfers + transfers)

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

    def begin(self, network: WorkloadNetwork) -> None:
        self._program = Program(network.fabric, network.nvlink_bps)
        self.write(self._program)
        nodes = self._program.nodes
        self._unfinished_before = [len(node.after) for node in nodes]
        self._successors: list[list[int]] = [[] for _ in nodes]
        for index, node in enumerate(nodes):
            for before in node.after:
                self._successors[before].append(index)
        self._done_s: list[float | None] = [None] * len(nodes)
        self._latency_s = [0.0] * len(nodes)
        network.call_at(0.0, partial(self._done, network, 0))

    def record(self) -> ProgramRecord[Subject]:
        spans = []
        for name, first, last in self._program.spans:
            began_s, ended_s = self._done_s[first], self._done_s[last]
            time_s = None if began_s is None or ended_s is None else ended_s - began_s
            spans.append(Span(name, time_s, max(0.0, self._latency_s[last] - self._latency_s[first])))
        return ProgramRecord(self.subject, spans)

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        node, latency_s = transfer.id, network.cables_crossed() * self.hop_latency_s
        self._latency_s[node] += latency_s
        network.call_at(network.now_s + latency_s, partial(self._done, network, node))

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        """Everything that depends on the lost transfer waits for ever, as in a real collective."""

    def _done(self, network: WorkloadNetwork, first: int) -> None:
        done = [first]
        for node in done:
            self._done_s[node] = network.now_s
            for index in self._successors[node]:
                self._unfinished_before[index] -= 1
                if self._unfinished_before[index]:
                    continue
                self._latency_s[index] = self._latency_s[node]
                _, wait_s, transfer = self._program.nodes[index]
                if transfer:
                    network.send(Transfer(index, *transfer, reuses_paths=True))
                elif wait_s:
                    network.call_at(network.now_s + wait_s, partial(self._done, network, index))
                else:
                    done.append(index)

"""A graph of transfers and waits, and the workload that starts each when those before it are done."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.workload import Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.settings import check_transfer_count

Ready = Sequence[int]  # for each GPU, the node after which it can go on
Subject = TypeVar("Subject")


class _Node(NamedTuple):
    after: tuple[int, ...]
    wait_s: float = 0.0
    transfer: tuple[int, int, int] | None = None  # from, to, bytes


class Span(NamedTuple):
    """From when the last GPU was ready for something until the last was done with it."""

    name: str
    time_s: float | None
    latency_s: float  # the part that hops' latency added, along the slowest chain


@dataclass(frozen=True)
class ProgramRecord(Generic[Subject]):
    subject: Subject  # what the program was written for
    spans: list[Span]

    def named(self, name: str) -> list[Span]:
        return [span for span in self.spans if span.name == name]


def mean_time_s(spans: Sequence[Span]) -> float | None:
    """None if any of them never ended."""
    times_s = [span.time_s for span in spans if span.time_s is not None]
    return fmean(times_s) if len(times_s) == len(spans) else None


class Program:
    def __init__(self, fabric: Fabric, nvlink_bps: float) -> None:
        self.fabric = fabric
        self.nvlink_bps = nvlink_bps
        self.nodes = [_Node(())]
        self.spans: list[tuple[str, int, int]] = []
        self._transfers = 0

    def start(self) -> Ready:
        return [0] * self.fabric.gpus

    def wait(self, after: Iterable[int], wait_s: float = 0.0) -> int:
        self.nodes.append(_Node(tuple(dict.fromkeys(after)), wait_s))
        return len(self.nodes) - 1

    def over_nvlink(self, after: Iterable[int], size_bytes: float) -> int:
        return self.wait(after, 8 * size_bytes / self.nvlink_bps)

    def exchange(self, ready: Ready, transfers: Iterable[tuple[int, int, float]]) -> Ready:
        """Each starts when its sender is ready. A GPU is done when all that it sends and receives has arrived."""
        awaited = [[own] for own in ready]
        for src, dst, size_bytes in transfers:
            for gpu in (src, dst):
                awaited[gpu].append(len(self.nodes))
            self.nodes.append(_Node((ready[src],), 0.0, (src, dst, max(1, round(size_bytes)))))
            self._transfers += 1
        return [self.wait(own) for own in awaited]

    def expect(self, transfers: int) -> None:
        """Refuse too many before they are made."""
        check_transfer_count(self._transfers + transfers)

    def time(self, name: str, ready: Ready, done: Ready) -> int:
        """Record a span. Returns the node at its end."""
        self.spans.append((name, self.wait(ready), end := self.wait(done)))
        return end


@dataclass
class ProgramWorkload(Workload, Generic[Subject]):
    """Writes its program for the fabric that it runs on, since the algorithm depends on the fabric, and plays it.

    A hop's latency is a wait after the transfer's last byte, on every engine; no link delays a frame.
    """

    subject: Subject
    write: Callable[[Program], None]
    hop_latency_s: float

    def begin(self, network: WorkloadNetwork) -> None:
        self._program = Program(network.fabric, network.nvlink_bps)
        self.write(self._program)
        nodes = self._program.nodes
        self._unmet = [len(node.after) for node in nodes]
        self._next: list[list[int]] = [[] for _ in nodes]
        for index, node in enumerate(nodes):
            for before in node.after:
                self._next[before].append(index)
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
            for index in self._next[node]:
                self._unmet[index] -= 1
                if self._unmet[index]:
                    continue
                self._latency_s[index] = self._latency_s[node]
                _, wait_s, transfer = self._program.nodes[index]
                if transfer:
                    network.send(Transfer(index, *transfer, reuses_paths=True))
                elif wait_s:
                    network.call_at(network.now_s + wait_s, partial(self._done, network, index))
                else:
                    done.append(index)

"""A graph of transfers and waits, and the workload that starts each when those before it are done."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.workload import Stream, Transfer, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import SchedulerName, refuse_scheduler
from zcube.traffic.workloads.base.settings import check_transfer_count

Ready = Sequence[int]  # for each GPU, the node after which it can go on


class _Node(NamedTuple):
    after: tuple[int, ...]
    wait_s: float = 0.0
    transfer: tuple[int, int, int] | None = None  # from, to, bytes


class Span(NamedTuple):
    """From when the last GPU was ready for something until the last was done with it."""

    name: str
    time_s: float | None
    latency_s: float  # the part that hops' latency added, along the slowest chain


@dataclass
class StepLog:
    subject: object  # the settings that made the program
    spans: list[Span] = field(default_factory=list)
    ids: range = range(0)  # of its transfers

    def named(self, name: str) -> list[Span]:
        return [span for span in self.spans if span.name == name]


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


@dataclass(frozen=True)
class Steps:
    """A case whose program is written for each fabric, since the algorithm depends on it."""

    subject: object
    write: Callable[[Program], None]
    hop_latency_s: float
    queue_pairs: int
    background: tuple[Stream, ...]
    first_id: int
    notes: tuple[str, ...] = ()

    def workload(self, queue_pairs: int | None, scheduler: SchedulerName, seed: int) -> "Stepping":
        refuse_scheduler(scheduler)
        return Stepping(self, queue_pairs or self.queue_pairs)


class Stepping:
    """A hop's latency is a wait after the transfer's last byte, on every engine; no link delays a frame."""

    def __init__(self, case: Steps, queue_pairs: int) -> None:
        self.queue_pairs = queue_pairs
        self.background, self.first_id, self.notes = case.background, case.first_id, case.notes
        self.case = case

    def begin(self, network: WorkloadNetwork) -> None:
        self._program = Program(network.fabric, network.nvlink_bps)
        self.case.write(self._program)
        nodes = self._program.nodes
        self._unmet = [len(node.after) for node in nodes]
        self._next: list[list[int]] = [[] for _ in nodes]
        for index, node in enumerate(nodes):
            for before in node.after:
                self._next[before].append(index)
        self._done_s: list[float | None] = [None] * len(nodes)
        self._latency_s = [0.0] * len(nodes)
        network.call_at(0.0, partial(self._done, network, 0))

    @property
    def log(self) -> StepLog:
        spans = []
        for name, first, last in self._program.spans:
            began_s, ended_s = self._done_s[first], self._done_s[last]
            time_s = None if began_s is None or ended_s is None else ended_s - began_s
            spans.append(Span(name, time_s, max(0.0, self._latency_s[last] - self._latency_s[first])))
        return StepLog(self.case.subject, spans, range(self.first_id, self.first_id + len(self._done_s)))

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        node, latency_s = transfer.id - self.first_id, network.cables_crossed() * self.case.hop_latency_s
        self._latency_s[node] += latency_s
        network.call_at(network.now_s + latency_s, partial(self._done, network, node))

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        """All that depends on it waits for ever, as a collective does."""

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
                    network.send(Transfer(self.first_id + index, *transfer, reuses_paths=True))
                elif wait_s:
                    network.call_at(network.now_s + wait_s, partial(self._done, network, index))
                else:
                    done.append(index)

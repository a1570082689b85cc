"""Owns the model's arrays: it makes room in them, and reuses the records of queue pairs that have ended."""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from zcube.testbed.compiling import Records
from zcube.testbed.model.bulk import Floats, Indices
from zcube.testbed.model.events import Change
from zcube.testbed.model.fabric import peer
from zcube.testbed.model.job import Job
from zcube.testbed.model.measurements import PortCounters
from zcube.testbed.model.roce_settings import Roce
from zcube.testbed.roce.hardware import class_count, idle_state
from zcube.testbed.roce.pause_log import PauseLog, rows_for
from zcube.testbed.roce.queue_pairs import QueuePair, install
from zcube.testbed.roce.state import NONE


class Network(ABC):
    """A subclass moves the bytes. Queue pairs are known by their places in the arrays."""

    payload_share = 1.0  # of the bytes that a queue pair counts

    def __init__(self, job: Job, roce: Roce, adaptive: bool) -> None:
        self._classes = class_count(job)
        self.state = idle_state(job, roce, adaptive, self._classes * rows_for(job.fabric))
        self.globals = self.state.globals[0]
        self.pause_log = PauseLog(job.fabric, self.state)
        self._fabric = job.fabric
        self._line_rates = np.array([port.rate_bps for port in job.fabric.ports * self._classes], np.float64)
        self._full_speeds = self.state.ports["ps_per_byte"].copy()  # without steady loads
        self._random = random.Random(f"{job.seed}/{roce.seed}/starts")
        self._pairs_used = self._hops_used = 0
        self._released: list[int] = []  # those that packets may still refer to
        self._reuse_at = 0
        self._reusable: dict[int, list[int]] = defaultdict(list)  # by their number of hops

    @property
    def now(self) -> int:
        return int(self.globals["now"])

    @abstractmethod
    def has_reached(self, time: int) -> bool: ...

    @abstractmethod
    def _start(self, pairs: Records) -> None: ...

    @abstractmethod
    def _run(self, until: int) -> None: ...

    def run(self, until: int) -> list[tuple[int, int]]:
        """Go on towards that time. Returns the queue pairs that ended, each after its time."""
        self.pause_log.make_room()
        self._run(until)
        if not (count := self.globals["ended"]):
            return []
        self.globals["ended"] = 0
        ended = self.state.ended[:count]
        return sorted(zip(self.state.pairs["ended_at"][ended].tolist(), ended.tolist(), strict=True))

    def add(self, pairs: Sequence[QueuePair]) -> list[int]:
        """Start these together. The seed decides the order in which their ports first serve them."""
        trees = [pair.hops() for pair in pairs]
        places = self._places([len(ports) for ports, _ in trees])
        hops = np.array([hop for tree in trees for hop in zip(*tree, strict=True)], np.uint32)
        loads = np.array([(pair.size_bytes, pair.fixed_bps) for pair in pairs], np.float64)
        install(self.state, np.array(places, np.uint32), hops, loads, self._line_rates)
        self._start(np.array(self._random.sample(places, len(places)), np.uint32))
        return places

    def stop(self, place: int) -> float:
        """Returns the share of its bytes that have not arrived. Those on their way are thrown away."""
        pair = self.state.pairs[place]
        left = 0.0 if pair["over"] else max(0.0, 1 - pair["delivered"] / pair["size"])
        pair["over"] = True
        return float(left)

    def arrived_by_path(self, place: int) -> dict[tuple[int, ...], float]:
        """With adaptive routing, how many bytes took each of a queue pair's paths."""
        first, count = self.state.pairs[["first_hop", "hops"]][place].tolist()
        paths: dict[int, tuple[int, ...]] = {NONE: ()}
        for index, (port, parent, *_) in enumerate(self.state.hops[first : first + count].tolist(), first):
            paths[index] = (*paths[parent], port % len(self._fabric.ports))
        return dict(zip(list(paths.values())[1:], self.state.arrived[first : first + count].tolist(), strict=True))

    def release(self, place: int) -> None:
        """The caller has finished with a queue pair that is over."""
        self._released.append(place)

    def apply(self, change: Change) -> None:
        ports, down = self.state.ports, np.zeros(len(self._fabric.ports), bool)
        ports["ps_per_byte"] = self._full_speeds = 8e12 / np.array(change.rates_bps(self._fabric) * self._classes)
        down[[port for cable in change.down for port in (2 * cable, peer(2 * cable))]] = True
        ports["down"] = np.tile(down, self._classes)

    def reserve(self, ports: Indices, shares: Floats) -> None:
        """A steady load slows a port down. Its ECN thresholds and its buffer stay as they are."""
        self.state.ports["ps_per_byte"][ports] = self._full_speeds[ports] / (1 - shares)

    def by_port(self, values: Records, combine: np.ufunc = np.add) -> Records:
        """Join the values of each port's classes, and round them."""
        return np.asarray(np.rint(combine.reduce(values.reshape(self._classes, -1))).astype(np.int64))

    def counters(self) -> PortCounters:
        ports = self.state.ports
        totals = [self.by_port(ports[name]) for name in ("payload", "frames", "drops", "marks")]
        return PortCounters(*[*totals, self.by_port(ports["peak_queued"], np.maximum)])

    def sent_bytes(self) -> Floats:
        """By port, the payload so far."""
        return self.counters().payload_bytes.astype(np.float64)

    def peak_held_bytes(self) -> Records:
        """By port, the most of its bytes of one class that the next switch held at once."""
        return self.by_port(self.state.accounts["peak_held"], np.maximum)

    def _places(self, hop_counts: Sequence[int]) -> list[int]:
        if len(self._released) > self._reuse_at:
            self._find_reusable()
        places: list[int] = []
        new_counts: list[int] = []
        for count in hop_counts:
            if self._reusable[count]:
                places.append(self._reusable[count].pop())
            else:
                places.append(self._pairs_used + len(new_counts))
                new_counts.append(count)
        if new_counts:
            new, ends = slice(self._pairs_used, self._pairs_used + len(new_counts)), np.cumsum(new_counts)
            self._grow(new.stop, self._hops_used + int(ends[-1]))
            self.state.pairs["hops"][new] = new_counts
            self.state.pairs["first_hop"][new] = self._hops_used + ends - new_counts
            self._pairs_used, self._hops_used = new.stop, self._hops_used + int(ends[-1])
        return places

    def _find_reusable(self) -> None:
        places = np.array(self._released)
        pairs = self.state.pairs[places]
        in_use = (pairs["packets"] > 0) | pairs["listed"] | pairs["stepping"]
        for place, count in zip(places[~in_use].tolist(), pairs["hops"][~in_use].tolist(), strict=True):
            self._reusable[count].append(place)
        self._released = places[in_use].tolist()
        self._reuse_at = 2 * len(self._released) + 64

    def _grow(self, pairs: int, hops: int) -> None:
        state = self.state
        self.state = state._replace(
            pairs=grown(state.pairs, pairs),
            rates=grown(state.rates, pairs),
            ended=grown(state.ended, pairs),
            hops=grown(state.hops, hops),
            arrived=grown(state.arrived, hops),
        )

    def _spare_packets(self, count: int) -> None:
        """Make sure that so many packet records are free."""
        if (lacking := count - int(self.globals["spare"])) <= 0:
            return
        before = len(self.state.packets)
        packets = grown(self.state.packets, before + lacking + 1024)
        packets["next"][before:] = np.arange(before + 1, len(packets) + 1)
        packets["next"][-1], self.globals["free"] = self.globals["free"], before
        self.globals["spare"] += len(packets) - before
        self.state = self.state._replace(packets=packets)


def grown(array: Records, length: int) -> Records:
    """The array itself if it is that long, and otherwise a longer copy with room to spare."""
    if length <= len(array):
        return array
    longer = np.zeros(max(length, len(array) * 3 // 2), array.dtype)
    longer[: len(array)] = array
    return longer

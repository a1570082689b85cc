"""Carries a playback's legs over the modelled network, and samples it as it goes."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.model.bulk import Floats, Indices
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.link_use import LinkUse, LinkUseCounter
from zcube.testbed.model.observer import BytesSent, Observer, QueuesSampled
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.rate_history import RateHistory
from zcube.testbed.model.routing import Route
from zcube.testbed.roce.deadlock import find_deadlock
from zcube.testbed.roce.network import Network, grown
from zcube.testbed.roce.queue_pairs import QueuePair
from zcube.testbed.roce.state import PS_PER_S

LATEST_S = 4e6  # the clock counts picoseconds in 62 bits

_SAMPLES_PER_INTERVAL = 4000  # after so many, a run that is far longer than expected is sampled half as often


class DeadlockError(MachineError):
    def __init__(self, cycle: list[int]) -> None:
        super().__init__("PFC deadlock")
        self.cycle = cycle


@dataclass(slots=True)
class _Sending:
    """The legs that one queue pair carries: one, or one for each of its paths."""

    legs: list[Leg]
    size_bytes: float
    is_bulk: bool


class RoceCarrier:
    def __init__(self, job: Job, network: Network, multipath: bool, sample_s: float, observer: Observer) -> None:
        """With `multipath`, a transfer's legs that leave by the same NIC port are the paths of one queue pair."""
        self.history = RateHistory(job.fabric.nic_bps)
        self._use = LinkUseCounter(len(job.fabric.ports))
        self._network, self._multipath, self._observer = network, multipath, observer
        self._far_nodes = job.fabric.far_nodes
        self._now_s = 0.0
        self._starting: list[Leg] = []
        self._starting_bulk: list[Leg] = []
        twins, priority = int(network.globals["twins"]), job.bulk_priority
        # What is added to the ports of transfers, and of bulk traffic, to put them in their class.
        self._class_offsets = twins * (priority == "higher"), twins * (priority == "lower")
        self._bulk_number = self.history.begin(Leg(Route(()), 0, 0, 0), 0)  # its rates are of no interest
        self._running: dict[int, _Sending] = {}  # by the queue pair's place in the network
        self._numbers = np.zeros(0, np.uint32)  # by place: its number in the history
        self._places: dict[Leg, int] = {}  # at the latest change
        self._interrupted: dict[int, _Sending] = {}  # what is left of those that a change has stopped
        self._ended: deque[tuple[int, int]] = deque()  # times and places that the playback has yet to hear of
        self._adapted: list[tuple[list[Leg], list[float]]] = []  # with the bytes that took each one
        self._sample_interval, self._sample_at, self._samples = max(1, round(sample_s * PS_PER_S)), 0, 0
        self._has_streams = bool(job.streams)
        if job.streams:
            network.add([QueuePair([route.ports], math.inf, stream.rate_bps) for stream, route in job.routed_streams()])

    def start(self, leg: Leg) -> None:
        self._starting.append(leg)

    def start_bulk(self, legs: list[Leg]) -> None:
        self._starting_bulk += legs

    def reserve(self, ports: Indices, shares: Floats) -> None:
        """Steady loads slow bulk traffic's class, and any below it."""
        transfers_offset, bulk_offset = self._class_offsets
        for offset in {bulk_offset, max(bulk_offset, transfers_offset)}:
            self._network.reserve(ports + offset, shares)

    def stop(self, leg: Leg) -> float:
        """A queue pair that loses one of its paths starts again on the others."""
        place = self._places.pop(leg)
        if place not in self._interrupted:
            left = self._network.stop(place)
            self._ended = deque(ended for ended in self._ended if ended[1] != place)
            self._interrupted[place] = sending = self._finish(place, left)
            sending.size_bytes *= left
        sending = self._interrupted[place]
        share = sending.size_bytes / len(sending.legs)
        sending.legs.remove(leg)
        sending.size_bytes -= share
        return share

    def apply(self, change: Change) -> None:
        self._hand_over()
        self._places = {leg: place for place, sending in self._running.items() for leg in sending.legs}
        self._network.apply(change)

    def advance(self, until_s: float) -> tuple[float, list[Leg]]:
        if LATEST_S < until_s < math.inf:
            raise InputError(f"the roce engine's clock stops at {LATEST_S:,.0f} s, before {until_s:,.0f} s")
        self._hand_over()
        network, until = self._network, round(min(until_s, LATEST_S) * PS_PER_S)
        while not self._ended and not network.has_reached(until):
            busy = bool(self._running) or self._has_streams
            if busy and network.has_reached(self._sample_at):
                self._sample()
            self._ended.extend(network.run(min(until, self._sample_at) if busy else until))
        if not self._ended or self._ended[0][0] > until:
            if until_s == math.inf:
                raise MachineError(f"some transfers had not ended after {LATEST_S:,.0f} s")
            self._now_s = until_s
            return until_s, []
        time, place = self._ended.popleft()
        self._now_s = min(until_s, max(self._now_s, time / PS_PER_S))
        sending = self._finish(place, 0.0)
        legs = sending.legs
        if network.globals["adaptive"] and len(legs) > 1 and not sending.is_bulk:
            arrived = network.arrived_by_path(place)
            self._adapted.append((legs, [max(1.0, arrived[leg.ports]) for leg in legs]))
        return self._now_s, legs

    def reweigh_legs(self) -> None:
        """Give legs the shares that adaptive routing gave their paths. The playback must have ended."""
        for legs, arrived in self._adapted:
            total, size_bytes = sum(arrived), sum(leg.size_bytes for leg in legs)
            demand_bps = sum(leg.demand_bps for leg in legs)
            for leg, part in zip(legs, arrived, strict=True):
                leg.size_bytes, leg.demand_bps = size_bytes * part / total, max(1, round(demand_bps * part / total))

    def link_use(self) -> LinkUse:
        self._use.add(self._network.now / PS_PER_S, self._network.sent_bytes())
        return self._use.result()

    def _hand_over(self) -> None:
        if not self._starting and not self._starting_bulk and not self._interrupted:
            return
        new = [sending for sending in self._interrupted.values() if sending.legs]
        for starting, is_bulk in ((self._starting, False), (self._starting_bulk, True)):
            groups = _by_queue_pair(starting, self._far_nodes) if self._multipath else ([leg] for leg in starting)
            new += (_Sending(legs, legs[0].size_bytes * len(legs), is_bulk) for legs in groups)
        self._starting, self._starting_bulk, self._interrupted = [], [], {}
        if not new:
            return
        places = self._network.add([self._queue_pair(sending) for sending in new])
        self._running.update(zip(places, new, strict=True))
        self._numbers = grown(self._numbers, len(self._network.state.pairs))
        self._numbers[places] = [
            self._bulk_number if one.is_bulk else self.history.begin(one.legs[0], self._now_s) for one in new
        ]

    def _queue_pair(self, sending: _Sending) -> QueuePair:
        paths = [leg.ports for leg in sending.legs]
        if offset := self._class_offsets[sending.is_bulk]:
            paths = [tuple(port + offset for port in path) for path in paths]
        # The legs' sizes are fractions of a transfer, whose sum may be a hair above a whole number.
        return QueuePair(paths, max(1, math.ceil(sending.size_bytes - 1e-3)))

    def _finish(self, place: int, share_left: float) -> _Sending:
        sending = self._running.pop(place)
        first = sending.legs[0]
        first.retransmissions = (first.retransmissions or 0) + int(self._network.state.pairs["retransmissions"][place])
        self.history.end(self._numbers[place], self._now_s, sending.size_bytes * (1 - share_left))
        self._network.release(place)
        return sending

    def _sample(self) -> None:
        network, state = self._network, self._network.state
        now_s = network.now / PS_PER_S
        self._observer.observe(QueuesSampled(now_s, network.by_port(state.ports["queued"])))
        self._use.add(now_s, sent_bytes := network.sent_bytes())
        self._observer.observe(BytesSent(now_s, sent_bytes))
        if self.history.wants_sample():
            places = np.fromiter(self._running, np.uint32, len(self._running))
            delivered = state.pairs["delivered"][places] * network.payload_share
            self.history.add_sample(now_s, self._numbers[places], delivered, state.rates["rate"][places])
        if state.accounts["pausing"].any() and (cycle := find_deadlock(state)):
            raise DeadlockError([port % len(self._far_nodes) for port in cycle])
        self._samples += 1
        if self._samples % _SAMPLES_PER_INTERVAL == 0:
            self._sample_interval *= 2
        self._sample_at = network.now + self._sample_interval


def _by_queue_pair(legs: Sequence[Leg], far_nodes: Sequence[int]) -> Iterator[list[Leg]]:
    """A transfer's legs come in a row, sorted by NIC port. They are equal in size, and no two have the same path."""
    for _, alike in itertools.groupby(legs, lambda leg: (leg.ports[0], far_nodes[leg.ports[-1]], leg.size_bytes)):
        by_path: dict[tuple[int, ...], Leg] = {}
        for leg in alike:
            if leg.ports in by_path:
                yield list(by_path.values())
                by_path = {}
            by_path[leg.ports] = leg
        yield list(by_path.values())

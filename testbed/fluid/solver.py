"""Flows that share links max-min fairly, from one event to the next."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zcube.testbed.compiling import NONE, Records
from zcube.testbed.fluid import kernels
from zcube.testbed.fluid.flows import Flows
from zcube.testbed.fluid.heaps import tournament

_EVENTS_PER_CALL = 256  # compiled code does not notice Ctrl-C


class Solver:
    """Sizes and capacities may be in any unit, as long as capacities are sizes per second."""

    def __init__(self, capacities: Sequence[float]) -> None:
        self.now_s = 0.0
        self._totals = np.zeros(1, kernels.TOTALS)
        self._totals[["width", "first_marked", "unused_flow", "unused_bundle"]] = (1, NONE, NONE, NONE)
        self._links = np.zeros(len(capacities), kernels.LINK)
        self._links["capacity"] = self._links["spare"] = capacities
        self._links["first"] = NONE
        self._tournaments = tournament(len(capacities)), tournament(len(capacities))
        self._bundles, self._flows = np.zeros(0, kernels.BUNDLE), np.zeros(0, kernels.FLOW)
        self._entries = np.zeros(0, kernels.ENTRY)
        self._width = 1
        self._running = 0
        self._resize(slots=64, width=1)

    @property
    def peak_load(self) -> float:
        """The highest sum over all links of the rate they carried."""
        return float(self._totals["peak_load"][0])

    def add(self, path: Sequence[int], size: float) -> int:
        """Start a flow now. The number that is returned names it until it ends."""
        return self.add_all(Flows.of([path], [size]))[0]

    def add_all(self, flows: Flows) -> list[int]:
        """As `add`. Numbers are used again, and a new one is always the lowest that has never been used."""
        self._running += len(flows.sizes)
        self._make_room(self._running, max(flows.hops.tolist()))
        kernels.add_flows(self._state, *flows, self._numbers)
        added: list[int] = self._numbers[: len(flows.sizes)].tolist()
        return added

    def remove(self, flow: int) -> float:
        """End a flow now. Returns the size that it had not yet sent."""
        self._running -= 1
        return kernels.remove_flow(self._state, flow)

    def set_capacities(self, capacities: ArrayLike, links: NDArray[np.intp] | None = None) -> None:
        """Of those links, or of all."""
        chosen = np.arange(len(self._links)) if links is None else links
        kernels.set_capacities(self._state, chosen, np.asarray(capacities, np.float64))

    def loads(self) -> NDArray[np.float64]:
        """What each link carries now."""
        kernels.settle(self._state)
        return np.asarray(self._links["capacity"] - self._links["spare"])

    def sent(self, time_s: float) -> NDArray[np.float64]:
        """What each link had carried by a time within the last `advance`. Call it before anything else changes."""
        return np.asarray(self._links["sent"] + self._links["load"] * (time_s - self._links["since"]))

    def next_end_s(self) -> float:
        """When the next flow will end if nothing changes."""
        kernels.settle(self._state)
        return float(self._tournaments[1][1]["key"])

    def set_capacity(self, link: int, capacity: float) -> None:
        kernels.set_capacity(self._state, link, float(capacity))

    def rate(self, flow: int) -> float:
        kernels.settle(self._state)
        return float(self._bundles["rate"][self._flows["bundle"][flow]])

    def advance(self, until_s: float) -> NDArray[np.int32]:
        """Move on to that time, or to the next end of a flow if it is sooner. Returns the flows that ended."""
        count = kernels.advance(self._state, float(until_s), self._numbers)
        self._running -= count
        self.now_s = self._now_s.item()
        ended = self._numbers[:count].copy()
        if count:
            ended.sort()  # so that rounding errors do not decide which is reported first
            kernels.release_flows(self._state, ended)
        return ended

    def replay(
        self, starts_s: NDArray[np.float64], flows: Flows, changes: Iterable[tuple[float, Sequence[float]]] = ()
    ) -> NDArray[np.float64]:
        """Play flows that are in order of their starts on a new solver, and return the times at which they end.

        Each of `changes` is a time, and the links' capacities from then on.
        """
        count, started = len(starts_s), 0
        self._make_room(count, int(flows.hops.max(initial=1)))
        ends_s, offsets = np.zeros(count), np.concatenate([[0], np.cumsum(flows.hops)])
        index_of = np.zeros(count, np.int32)
        batch = (starts_s, flows.hops, offsets, flows.links, flows.sizes, ends_s, index_of, self._numbers)
        for until_s, capacities in itertools.chain(changes, [(math.inf, None)]):
            while self._now_s.item() < until_s and (started < count or self._totals["running"][0]):
                started = kernels.replay(self._state, batch, started, float(until_s), _EVENTS_PER_CALL)
            if capacities is not None:
                self.set_capacities(capacities)
        return ends_s

    def _make_room(self, flows: int, hops: int) -> None:
        slots = len(self._flows)
        if flows > slots or hops > self._width:
            self._resize(max(flows, 2 * slots) if flows > slots else slots, max(hops, self._width))

    def _resize(self, slots: int, width: int) -> None:
        """Make room for more flows or longer paths. Room that is never used takes no memory."""
        bundles, flows = (int(self._totals[name][0]) for name in ("bundles_made", "flows_made"))
        entries = np.zeros((slots, width), kernels.ENTRY)
        entries[:bundles, : self._width] = self._entries.reshape(-1, self._width)[:bundles]
        if width > self._width:
            for numbers in (entries["next"][:bundles], entries["previous"][:bundles], self._links["first"]):
                numbers += np.maximum(numbers, 0) // self._width * (width - self._width)
        self._totals["width"] = self._width = width
        self._entries = entries.ravel()
        self._bundles, self._flows = _grown(self._bundles[:bundles], slots), _grown(self._flows[:flows], slots)
        self._numbers = np.zeros(slots, np.int32)
        self._now_s = self._totals["now"]
        by_hash = np.zeros(min(16 * slots, 2**20) + 1, np.int32)
        self._state = (
            self._totals,
            self._links,
            self._bundles,
            self._entries,
            self._flows,
            by_hash,
            *self._tournaments,
        )


def _grown(records: Records, length: int) -> Records:
    grown = np.zeros(length, records.dtype)
    grown[: len(records)] = records
    return grown

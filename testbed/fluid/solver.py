"""Flows that share links max-min fairly, from one event to the next."""

import math
from collections.abc import Sequence

import numpy as np

from zcube.testbed.fluid import kernels
from zcube.testbed.fluid.kernels import NONE


class Solver:
    """Sizes and capacities may be in any unit, as long as capacities are sizes per second."""

    def __init__(self, capacities: Sequence[float]) -> None:
        self.now_s = 0.0
        self.peak_load = 0.0  # the highest sum over all links of the rate they carried
        self._links = np.zeros(len(capacities), kernels.LINK)
        self._links["capacity"] = capacities
        self._totals = np.zeros(1, kernels.TOTALS)
        self._flows = np.zeros(0, kernels.FLOW)
        self._paths: dict[int, Sequence[int]] = {}
        self._rebuild(slots=64, width=1)

    def add(self, path: Sequence[int], size: float) -> int:
        """Start a flow now. The number that is returned names it until it ends."""
        if not self._free or len(path) > self._width:
            self._rebuild(len(self._flows) * (1 if self._free else 2), max(self._width, len(path)))
        flow = self._free.pop()
        self._paths[flow] = path
        self._insert(flow, size)
        return flow

    def remove(self, flow: int) -> float:
        """End a flow now. Returns the size that it had not yet sent."""
        state = self._flows[flow]
        left = max(0.0, float(state["left"] - state["rate"] * (self.now_s - state["since"])))
        self._release(flow)
        return left

    def set_capacity(self, link: int, capacity: float) -> None:
        if capacity != self._links["capacity"][link]:
            self._links["capacity"][link] = capacity
            kernels.mark(self._links, self._totals, link)

    def rate(self, flow: int) -> float:
        self._settle()
        return float(self._flows["rate"][flow])

    def advance(self, until_s: float) -> list[int]:
        """Move on to that time, or to the next end of a flow if it is sooner. Returns the flows that ended."""
        self._settle()
        ends, tree = self._ends, self._tree
        next_s = min(until_s, float(ends[tree[1]]))
        if next_s > self.now_s:
            self.peak_load = max(self.peak_load, float(self._load[0]))
            self.now_s = next_s
        ended = []
        # Flows that should end together differ by rounding errors. Ending them together saves an event for each.
        while self._paths and ends[flow := int(tree[1])] <= self.now_s * (1 + 1e-13):
            self._release(flow)
            ended.append(flow)
        return ended

    def _release(self, flow: int) -> None:
        kernels.remove_flow(self._links, self._flows, self._entries, self._totals, self._tree, flow)
        del self._paths[flow]
        self._free.append(flow)

    def _settle(self) -> None:
        kernels.settle(self._links, self._flows, self._entries, self._totals, self._tree, self._scratch, self.now_s)

    def _insert(self, flow: int, size: float) -> None:
        path = np.array(self._paths[flow], dtype=np.int64)
        kernels.add_flow(self._links, self._flows, self._entries, self._totals, flow, path, float(size))

    def _rebuild(self, slots: int, width: int) -> None:
        """Make room for more flows or longer paths, and start the current flows again with what they have left."""
        left = np.maximum(0, self._flows["left"] - self._flows["rate"] * (self.now_s - self._flows["since"]))
        self._width = width
        self._links[["level", "first", "marked"]] = (math.inf, NONE, 0)
        self._totals[0] = (NONE, NONE, width, 0.0)
        self._flows = np.zeros(slots, kernels.FLOW)
        self._ends, self._load = self._flows["end"], self._totals["load"]
        self._ends[:] = math.inf
        self._entries = np.zeros(slots * width, kernels.ENTRY)
        self._scratch = np.zeros(slots)
        self._tree = np.arange(-slots, slots)
        for node in range(slots - 1, 0, -1):
            self._tree[node] = self._tree[2 * node]
        self._free = [flow for flow in reversed(range(slots)) if flow not in self._paths]
        for flow in self._paths:
            self._insert(flow, left[flow])

"""One decode instance's continuous batch. Every request in it gets a token a step, and a step slows as it grows."""

import heapq
from collections.abc import Callable
from functools import partial

from zcube.testbed.model.workload import WorkloadNetwork
from zcube.traffic.workloads.serving.hardware import Decode
from zcube.traffic.workloads.serving.record import Served


class Batch:
    """Steps are counted as a real number, so only joining and leaving are events."""

    def __init__(self, network: WorkloadNetwork, decode: Decode, on_last_token: Callable[[Served], None]) -> None:
        self._network = network
        self._decode = decode
        self._on_last_token = on_last_token
        self._ends: list[tuple[float, int, Served]] = []  # the step at which each request ends
        self._steps = 0.0
        self._since_s = 0.0
        self._version = 0

    def join(self, request: Served) -> None:
        """Prefill has made its first token."""
        self._catch_up()
        heapq.heappush(self._ends, (self._steps + max(0, request.prompt.output_tokens - 1), request.id, request))
        self._plan()

    def _catch_up(self) -> None:
        if self._ends:
            self._steps += (self._network.now_s - self._since_s) / self._decode.step_time_s(len(self._ends))
        self._since_s = self._network.now_s

    def _plan(self) -> None:
        self._version += 1
        if self._ends:
            wait_s = (self._ends[0][0] - self._steps) * self._decode.step_time_s(len(self._ends))
            self._network.call_at(self._network.now_s + wait_s, partial(self._leave, self._version))

    def _leave(self, version: int) -> None:
        if version == self._version:
            self._catch_up()
            _, _, request = heapq.heappop(self._ends)
            self._plan()
            self._on_last_token(request)

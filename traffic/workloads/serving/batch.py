"""Continuous batching on one decode instance.

Each step gives one token to every request in the batch. The larger the batch, the longer a step takes.
"""

import heapq
from collections.abc import Callable
from functools import partial

from zcube.testbed.model.workload import WorkloadNetwork
from zcube.traffic.workloads.serving.hardware import Decode
from zcube.traffic.workloads.serving.record import RequestRecord


class Batch:
    """The requests that an instance is decoding.

    Steps are counted as a real number. So a step needs no event; only a request that joins or leaves does.
    """

    def __init__(
        self, network: WorkloadNetwork, decode: Decode, on_last_token: Callable[[RequestRecord], None]
    ) -> None:
        self._network = network
        self._decode = decode
        self._on_last_token = on_last_token
        self._ends: list[tuple[float, int, RequestRecord]] = []  # a heap, by the step at which each request ends
        self._steps = 0.0
        self._counted_until_s = 0.0
        self._version = 0  # a timer that was set for an earlier version of the batch is ignored

    def join(self, request: RequestRecord) -> None:
        """Add a request to the batch. Prefill has already made its first token."""
        self._count_steps()
        heapq.heappush(self._ends, (self._steps + max(0, request.prompt.output_tokens - 1), request.id, request))
        self._schedule_next_leave()

    def _count_steps(self) -> None:
        if self._ends:
            self._steps += (self._network.now_s - self._counted_until_s) / self._decode.step_time_s(len(self._ends))
        self._counted_until_s = self._network.now_s

    def _schedule_next_leave(self) -> None:
        self._version += 1
        if self._ends:
            wait_s = (self._ends[0][0] - self._steps) * self._decode.step_time_s(len(self._ends))
            self._network.call_at(self._network.now_s + wait_s, partial(self._leave, self._version))

    def _leave(self, version: int) -> None:
        if version == self._version:
            self._count_steps()
            _, _, request = heapq.heappop(self._ends)
            self._schedule_next_leave()
            self._on_last_token(request)

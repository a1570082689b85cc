"""Takes requests through a deployment: the queue, prefill, the fabric, and decode.

Both sides set a request's memory aside before its cache is sent. Prefill gets its own back only when the last byte
has arrived, and decode cannot start until then. That is how a slow network costs throughput.
"""

import bisect
import itertools
import random
from collections import deque
from dataclasses import dataclass, replace
from functools import partial

from zcube.testbed.model.workload import Transfer, Workload, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import Receivers, SchedulerName
from zcube.traffic.workloads.serving.batch import Batch
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.hardware import Slo
from zcube.traffic.workloads.serving.record import Prompt, Served, ServingRecord, Stall


@dataclass
class Service(Workload):
    deployment: Deployment
    prompts: list[Prompt]
    clients: int | None
    warm_up: int
    slo: Slo
    seed: int
    scheduler: SchedulerName = "random"

    def with_scheduler(self, scheduler: SchedulerName) -> "Service":
        return replace(self, scheduler=scheduler)

    def begin(self, network: WorkloadNetwork) -> None:
        deployment = self.deployment
        counts = (deployment.piece_count(prompt) * len(deployment.shards) for prompt in self.prompts)
        ids = itertools.pairwise(itertools.accumulate(counts, initial=0))
        requests = [Served(number, prompt, range(*next(ids))) for number, prompt in enumerate(self.prompts)]
        gpus = sum(map(len, deployment.prefill_units + deployment.decode_units))
        self._record = ServingRecord(
            requests, self.warm_up, self.clients, gpus, len(deployment.prefill_units), self.slo
        )
        self._run = _Run(
            network, deployment, self._record, Receivers(deployment.decode_units, self.scheduler), self.seed
        )

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._run.transfer_ended(transfer, failed=False)

    def abandoned(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        self._run.transfer_ended(transfer, failed=True)

    def record(self) -> ServingRecord:
        return self._record


@dataclass(slots=True)
class _Progress:
    prefill: int
    decode: int | None = None
    ready: int = 0  # pieces
    sent: int = 0
    in_flight: int = 0  # transfers


class _Run:
    def __init__(
        self, network: WorkloadNetwork, deployment: Deployment, record: ServingRecord, receivers: Receivers, seed: int
    ) -> None:
        self._network = network
        self._deployment = deployment
        self._record = record
        self._receivers = receivers
        self._seed = seed
        self._queue: deque[Served] = deque()
        self._unplaced: deque[Served] = deque()  # these have something to send, and no decode instance yet
        self._progress: dict[Served, _Progress] = {}
        self._idle = dict.fromkeys(range(len(deployment.prefill_units)))  # the longest idle first
        self._prefill_room = [deployment.prefill_room] * len(deployment.prefill_units)
        self._decode_room = [deployment.decode_room] * len(deployment.decode_units)
        self._batches = [Batch(network, deployment.decode, self._last_token) for _ in deployment.decode_units]
        self._unasked = iter(record.requests)
        for request in itertools.islice(self._unasked, record.clients):
            network.call_at(0.0 if record.clients else request.prompt.arrival_s, partial(self._arrive, request))

    def transfer_ended(self, transfer: Transfer, failed: bool) -> None:
        requests = self._record.requests
        request = requests[bisect.bisect_right(requests, transfer.id, key=lambda served: served.transfers.start) - 1]
        request.failed |= failed
        self._progress[request].in_flight -= 1
        self._hand_over(request)

    def _arrive(self, request: Served) -> None:
        request.arrived_s = self._network.now_s
        self._queue.append(request)
        self._start_prefills()

    def _start_prefills(self) -> None:
        deployment, now_s = self._deployment, self._network.now_s
        while self._queue:
            request = self._queue[0]
            tokens = request.prompt.input_tokens
            unit = next((unit for unit in self._idle if self._prefill_room[unit] >= tokens), None)
            if unit is None:
                break
            self._queue.popleft()
            del self._idle[unit]
            self._prefill_room[unit] -= tokens
            self._progress[request] = _Progress(unit)
            request.started_s, request.prefill_gpu = now_s, deployment.prefill_units[unit][0]
            for index in range(deployment.piece_count(request.prompt)):
                after_s, _ = deployment.piece(request.prompt, index)
                self._network.call_at(now_s + after_s, partial(self._piece_ready, request))
        self._note_stall()

    def _piece_ready(self, request: Served) -> None:
        progress = self._progress[request]
        progress.ready += 1
        if progress.decode is not None:
            self._send(request)
        elif progress.ready == 1:
            self._unplaced.append(request)
            if len(self._unplaced) == 1:
                self._place()
        if progress.ready == self._deployment.piece_count(request.prompt):
            request.computed_s = self._network.now_s
            self._idle[progress.prefill] = None
            self._hand_over(request)
            self._start_prefills()

    def _place(self) -> None:
        while self._unplaced and (unit := self._choose(self._unplaced[0])) is not None:
            request = self._unplaced.popleft()
            self._progress[request].decode = unit
            self._decode_room[unit] -= _decode_tokens(request)
            self._receivers.caches[unit] += 1
            self._receivers.incoming[unit] += 1
            request.reserved_s, request.decode_gpu = self._network.now_s, self._deployment.decode_units[unit][0]
            self._send(request)
        self._note_stall()

    def _choose(self, request: Served) -> int | None:
        deployment, tokens = self._deployment, _decode_tokens(request)
        senders = deployment.prefill_units[self._progress[request].prefill]
        room, caches, most = self._decode_room, self._receivers.caches, deployment.decode.max_batch
        if max(room) < tokens:
            return None
        return self._receivers.choose(
            self._network,
            [(senders[shard.src_rank], shard.dst_rank) for shard in deployment.shards],
            lambda unit: room[unit] >= tokens and caches[unit] < most,
            random.Random(f"{self._seed}/scheduler/{request.id}"),
        )

    def _send(self, request: Served) -> None:
        deployment, progress = self._deployment, self._progress[request]
        assert progress.decode is not None
        senders, receivers = deployment.prefill_units[progress.prefill], deployment.decode_units[progress.decode]
        for index in () if request.failed else range(progress.sent, progress.ready):
            _, tokens = deployment.piece(request.prompt, index)
            for number, shard in enumerate(deployment.shards, request.transfers[index * len(deployment.shards)]):
                size_bytes = max(1, round(tokens * deployment.token_bytes * shard.share))
                progress.in_flight += 1
                self._network.send(
                    Transfer(number, senders[shard.src_rank], receivers[shard.dst_rank], size_bytes, reuses_paths=True)
                )
        progress.sent = progress.ready

    def _hand_over(self, request: Served) -> None:
        """If all of its cache has now been computed and has arrived, or never will."""
        progress = self._progress[request]
        if request.computed_s is None or progress.decode is None or progress.in_flight:
            return
        self._prefill_room[progress.prefill] += request.prompt.input_tokens
        self._receivers.incoming[progress.decode] -= 1
        if request.failed:
            self._release(request)
        else:
            request.first_token_s = self._network.now_s
            self._batches[progress.decode].join(request)
        self._start_prefills()

    def _last_token(self, request: Served) -> None:
        request.last_token_s = self._network.now_s
        self._release(request)

    def _release(self, request: Served) -> None:
        unit = self._progress.pop(request).decode
        assert unit is not None
        self._decode_room[unit] += _decode_tokens(request)
        self._receivers.caches[unit] -= 1
        self._place()
        if following := next(self._unasked, None):
            self._arrive(following)

    def _note_stall(self) -> None:
        stalls, instances = self._record.stalls, len(self._idle) if self._queue else 0
        stall = Stall(self._network.now_s, instances, bool(instances and self._unplaced))
        if not stalls or stall[1:] != stalls[-1][1:]:
            stalls.append(stall)


def _decode_tokens(request: Served) -> int:
    return request.prompt.input_tokens + request.prompt.output_tokens

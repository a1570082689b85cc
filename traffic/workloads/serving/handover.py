"""Hands a request from prefill to decode: it finds a decode instance with room, and sends the cache there."""

import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from zcube.testbed.model.workload import Transfer, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import ReceiverChooser, Scheduler
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.record import RequestRecord, ServingRecord


@dataclass(slots=True, eq=False)
class Attempt:
    """How far a request has come since prefill admitted it."""

    request: RequestRecord
    prefill_instance: int
    decode_instance: int | None = None
    pieces_ready: int = 0
    pieces_sent: int = 0
    transfers_in_flight: int = 0
    is_broken: bool = False  # by a failure, so it will not be decoded


class Handover:
    """It keeps the account of decode's memory, which a request holds from before its cache is sent."""

    def __init__(
        self,
        network: WorkloadNetwork,
        deployment: Deployment,
        record: ServingRecord,
        scheduler: Scheduler,
        least_loaded: bool,
        seed: int,
        on_progress: Callable[[Attempt], None],
    ) -> None:
        """`on_progress` is called when an attempt's transfer has ended."""
        pool = deployment.decode
        self.unplaced: deque[Attempt] = deque()  # those with a piece to send, but no decode instance yet
        self.usable = set(range(len(pool.instances)))
        self._network, self._deployment, self._record, self._on_progress = network, deployment, record, on_progress
        self._chooser = ReceiverChooser(pool.instances, scheduler)
        self._least_loaded, self._seed = least_loaded, seed
        self._room = [pool.cache_per_gpu] * len(pool.instances)  # the free bytes on each GPU of an instance
        # Neighbours in this order belong to different workers.
        self._in_turn = deque(sorted(self.usable, key=lambda instance: instance % pool.layout.dp))
        self._sending: dict[int, Attempt] = {}  # by transfer id

    def has_room(self, instance: int, needed: int) -> bool:
        return (
            self._room[instance] >= needed
            and self._chooser.caches_held[instance] < self._deployment.decode.max_batch
            and instance in self.usable
        )

    def reserve(self, attempt: Attempt, instance: int) -> None:
        request, attempt.decode_instance = attempt.request, instance
        self._room[instance] -= self._deployment.decode_bytes(request.prompt)
        self._chooser.caches_held[instance] += 1
        self._chooser.caches_incoming[instance] += 1
        request.reserved_s, request.decode_gpu = self._network.now_s, self._deployment.decode.instances[instance][0]

    def cache_arrived(self, attempt: Attempt) -> None:
        """Or will never arrive."""
        if attempt.decode_instance is not None:
            self._chooser.caches_incoming[attempt.decode_instance] -= 1

    def release(self, attempt: Attempt) -> None:
        if attempt.decode_instance is not None:
            self._room[attempt.decode_instance] += self._deployment.decode_bytes(attempt.request.prompt)
            self._chooser.caches_held[attempt.decode_instance] -= 1
        elif attempt in self.unplaced:
            self.unplaced.remove(attempt)
        self.place()

    def offer(self, attempt: Attempt, pieces_ready: int) -> None:
        """Send the pieces that are ready, as soon as the request has a decode instance."""
        is_first, attempt.pieces_ready = pieces_ready and not attempt.pieces_ready, pieces_ready
        if attempt.decode_instance is not None:
            self._send(attempt)
        elif is_first:
            self.unplaced.append(attempt)
            if len(self.unplaced) == 1:
                self.place()

    def place(self) -> None:
        """Give decode instances to the waiting requests, in order, until one request has to go on waiting."""
        while self.unplaced and (instance := self._choose(self.unplaced[0])) is not None:
            attempt = self.unplaced.popleft()
            self.reserve(attempt, instance)
            self._send(attempt)

    def transfer_ended(self, transfer: Transfer, failed: bool) -> None:
        attempt = self._sending.pop(transfer.id)
        attempt.is_broken |= failed
        attempt.transfers_in_flight -= 1
        if not failed and not self._network.fabric.same_server(transfer.src, transfer.dst):
            self._record.cache_bytes += transfer.size_bytes
        self._on_progress(attempt)

    def _choose(self, attempt: Attempt) -> int | None:
        deployment, request = self._deployment, attempt.request
        needed, senders = (
            deployment.decode_bytes(request.prompt),
            deployment.prefill.instances[attempt.prefill_instance],
        )
        if max(self._room) < needed:
            return None
        return self._chooser.choose(
            self._network,
            [(senders[shard.src_rank], shard.dst_rank) for shard in deployment.shards],
            lambda instance: self.has_room(instance, needed),
            random.Random(f"{self._seed}/scheduler/{request.id}"),
            self._emptiest(needed) if self._least_loaded else None,
        )

    def _emptiest(self, needed: int) -> int | None:
        """Of the instances with room, one that holds the fewest requests. Ties go round in turn."""
        held = self._chooser.caches_held
        fewest, best = min(held), None
        for place, instance in enumerate(self._in_turn):
            if (best is None or held[instance] < held[best]) and self.has_room(instance, needed):
                best = instance
                if held[instance] == fewest:
                    self._in_turn.rotate(-place - 1)
                    break
        return best

    def _send(self, attempt: Attempt) -> None:
        deployment, request = self._deployment, attempt.request
        assert attempt.decode_instance is not None
        senders = deployment.prefill.instances[attempt.prefill_instance]
        receivers = deployment.decode.instances[attempt.decode_instance]
        for index in () if attempt.is_broken else range(attempt.pieces_sent, attempt.pieces_ready):
            first_id = request.transfers[index * len(deployment.shards)]
            for number, (src_rank, dst_rank, size) in enumerate(deployment.transfers(request.prompt, index), first_id):
                attempt.transfers_in_flight += 1
                self._sending[number] = attempt
                self._network.send(
                    Transfer(number, senders[src_rank], receivers[dst_rank], max(1, round(size)), reuses_paths=True)
                )
        attempt.pieces_sent = attempt.pieces_ready

"""One run of a deployment: it takes requests through the queue, prefill, the fabric and decode.

Prefill and decode both reserve memory for a request before its cache is sent. Prefill frees that memory only when
the last byte has arrived, and decode cannot start until then. That is how a slow network lowers throughput.
"""

import math
from functools import partial
from typing import NamedTuple

from zcube.testbed.model.workload import Transfer, WorkloadNetwork
from zcube.traffic.workloads.base.schedulers import RANDOM, Scheduler
from zcube.traffic.workloads.serving.batch import SmoothBatch
from zcube.traffic.workloads.serving.clients import Clients
from zcube.traffic.workloads.serving.deployment import Deployment
from zcube.traffic.workloads.serving.experts.players import ExchangePlan, Players
from zcube.traffic.workloads.serving.handover import Attempt, Handover
from zcube.traffic.workloads.serving.pool import Pool
from zcube.traffic.workloads.serving.prefill_queue import PrefillJob, PrefillQueue, PrefillRouting
from zcube.traffic.workloads.serving.record import PrefillState, RequestRecord, ServingRecord
from zcube.traffic.workloads.serving.worker import Worker


class Policies(NamedTuple):
    prefill_routing: PrefillRouting
    least_loaded: bool  # whether decode prefers its emptiest instance to a random one
    retries: int
    awaits_repairs: bool  # whether a prefill instance that is cut off gets requests while a repair may still come
    exchanges: ExchangePlan
    seed: int
    scheduler: Scheduler = RANDOM


class ServingRun:
    def __init__(
        self, network: WorkloadNetwork, deployment: Deployment, policies: Policies, record: ServingRecord
    ) -> None:
        self._network, self._deployment, self._record, self._retries = network, deployment, record, policies.retries
        self._attempts: dict[RequestRecord, Attempt] = {}
        self._awaits_repairs = policies.awaits_repairs
        self._next_id = 0
        self._is_out = False  # True while failures leave a pool without any worker
        self._prefill_room = [deployment.prefill.cache_per_gpu] * len(deployment.prefill.instances)
        self._queue = PrefillQueue(deployment, policies.prefill_routing, self)
        self._handover = Handover(
            network, deployment, record, policies.scheduler, policies.least_loaded, policies.seed, self._settle
        )
        self._players = Players(network, policies.exchanges, record, self._take_ids)
        prefill, decode = deployment.pools
        self._prefillers = self._workers(*([prefill] if deployment.disaggregated else deployment.pools))
        self._decoders: list[Worker] | list[SmoothBatch] = self._prefillers
        if deployment.decodes_smoothly:
            self._decoders = [SmoothBatch(network, decode.timer, self.last_token) for _ in decode.instances]
        elif deployment.disaggregated:
            self._decoders = self._workers(decode)
        self._clients = Clients(network, record, self._arrive)

    def transfer_ended(self, transfer: Transfer, failed: bool) -> None:
        if not self._players.transfer_ended(transfer):
            self._handover.transfer_ended(transfer, failed)

    def fabric_changed(self) -> None:
        """A worker whose GPUs cannot all reach each other is out of service, and its requests start again."""
        decoders = [worker for worker in self._decoders if isinstance(worker, Worker)]
        lost = [request for worker in dict.fromkeys(self._prefillers + decoders) for request in worker.reconnect()]
        if decoders:
            self._handover.usable = _connected_instances(decoders)
        connected = _connected_instances(self._prefillers)
        self._is_out = not connected or not self._handover.usable
        if not self._awaits_repairs or math.isinf(self._network.next_change_s):
            connected = set(filter(self._reaches_decode, connected)) or connected
        self._queue.use_only(() if self._is_out else connected)
        for attempt in self._attempts.values():
            has_lost_decode = (
                attempt.decode_instance is not None and attempt.decode_instance not in self._handover.usable
            )
            attempt.is_broken |= has_lost_decode or (self._is_out and attempt.request.first_token_s is None)
        for request in lost:
            self._attempts[request].is_broken = True
            request.computed_s = request.computed_s or self._network.now_s
            if request.first_token_s is not None:
                self._give_up_attempt(self._attempts[request])
        for attempt in [attempt for attempt in self._attempts.values() if attempt.is_broken]:
            self._settle(attempt)
        self._handover.place()
        self.admit()

    def admit(self) -> None:
        if self._is_out:
            self._wait_for_repair()
        self._queue.admit()
        states, stalled = self._record.prefill_states, self._queue.stalled()
        decode_full = bool(stalled and (self._handover.unplaced or not self._deployment.disaggregated))
        state = PrefillState(self._network.now_s, self._queue.computing, stalled, decode_full)
        if not states or state[1:] != states[-1][1:]:
            states.append(state)

    def has_room(self, instance: int, request: RequestRecord) -> bool:
        if self._deployment.disaggregated:
            return self._prefill_room[instance] >= self._deployment.prefill_bytes(request.prompt)
        return self._handover.has_room(instance, self._deployment.decode_bytes(request.prompt))

    def admitted(self, instance: int, request: RequestRecord) -> None:
        deployment = self._deployment
        self._attempts[request] = attempt = Attempt(request, instance)
        request.started_s, request.prefill_gpu = self._network.now_s, deployment.prefill.instances[instance][0]
        request.transfers = self._take_ids(deployment.transfer_count(request.prompt))
        self._prefill_room[instance] -= deployment.prefill_bytes(request.prompt)
        if not deployment.disaggregated:
            self._handover.reserve(attempt, instance)
        self._prefillers[instance // deployment.prefill.layout.dp].wake()

    def computed(self, job: PrefillJob) -> None:
        request, attempt = job.request, self._attempts[job.request]
        if self._deployment.disaggregated and not attempt.is_broken:
            self._handover.offer(attempt, self._deployment.pieces_ready(request.prompt, job.known_tokens))
        if job.known_tokens == request.prompt.input_tokens:
            request.computed_s = self._network.now_s
            self._settle(attempt, then_admit=False)

    def last_token(self, request: RequestRecord) -> None:
        request.last_token_s = self._network.now_s
        self._handover.release(self._attempts.pop(request))
        self._answered(request)
        if not self._deployment.disaggregated or self._record.prefill_states[-1].stalled:
            self.admit()

    def _workers(self, *pools: Pool) -> list[Worker]:
        return [
            Worker(
                self._network,
                self._deployment,
                instances,
                {pool.phase: self._players.player(pool, instances) for pool in pools},
                self._queue,
                self,
            )
            for instances in pools[0].workers
        ]

    def _take_ids(self, count: int) -> range:
        self._next_id += count
        return range(self._next_id - count, self._next_id)

    def _arrive(self, request: RequestRecord) -> None:
        request.arrived_s = self._network.now_s
        if delay_s := self._deployment.handover_s:
            self._network.call_at(self._network.now_s + delay_s, partial(self._enqueue, request))
        else:
            self._enqueue(request)

    def _enqueue(self, request: RequestRecord) -> None:
        self._queue.add(request)
        self.admit()

    def _settle(self, attempt: Attempt, then_admit: bool = True) -> None:
        """Once a cache is computed and its transfers have ended, the request goes on to decode, or starts again."""
        request, decode_instance = attempt.request, attempt.decode_instance
        if request.computed_s is None or request.first_token_s is not None or attempt.transfers_in_flight:
            return
        if decode_instance is None and not attempt.is_broken:
            return
        self._prefill_room[attempt.prefill_instance] += self._deployment.prefill_bytes(request.prompt)
        self._handover.cache_arrived(attempt)
        if attempt.is_broken or decode_instance is None:
            self._give_up_attempt(attempt)
        else:
            request.first_token_s = self._network.now_s
            self._decoders[decode_instance // self._deployment.decode.layout.dp].join(decode_instance, request)
        if then_admit:
            self.admit()

    def _give_up_attempt(self, attempt: Attempt) -> None:
        request = attempt.request
        self._handover.release(self._attempts.pop(request))
        if request.retries < self._retries:
            request.start_again()
            self._queue.add(request)
        else:
            self._fail(request)

    def _fail(self, request: RequestRecord) -> None:
        request.failed, request.first_token_s = True, None
        self._answered(request)

    def _answered(self, request: RequestRecord) -> None:
        self._clients.answered(request)
        if not self._clients.unanswered:
            self._players.finish()

    def _wait_for_repair(self) -> None:
        if math.isfinite(self._network.next_change_s):
            self._network.call_at(self._network.next_change_s, lambda: None)  # the run must not end before it
        else:
            for request in self._queue.take_all():
                self._fail(request)

    def _reaches_decode(self, instance: int) -> bool:
        deployment, senders = self._deployment, self._deployment.prefill.instances[instance]
        return not deployment.disaggregated or any(
            all(
                self._network.reaches(senders[shard.src_rank], receivers[shard.dst_rank])
                for shard in deployment.last_shards
            )
            for receivers in map(deployment.decode.instances.__getitem__, self._handover.usable)
        )


def _connected_instances(workers: list[Worker]) -> set[int]:
    return {instance for worker in workers if worker.is_connected for instance in worker.instances}

"""The base of the engines that send real packets. They differ only in their switches."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from zcube.controllers.policies.policy import Policy
from zcube.engines.emulated.capacity import Capacity, cached_capacity, store_capacity
from zcube.engines.emulated.scaling import check_slowdowns, choose_scale, connections_needed, most_at_once
from zcube.engines.engine import Engine, Forecast, remark_on_emulation_settings
from zcube.results.run import Run
from zcube.results.summary import Abilities
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.addresses import MAX_LANES
from zcube.testbed.emulation.features import check_transport
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.fluid.simulation import Prediction, simulate
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import Note, Observation, Observer
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.model.router import Router
from zcube.testbed.model.scale import Scale
from zcube.testbed.model.shared_buffer import largest_buffer
from zcube.testbed.model.transport import Transport

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator

RETRY_SLOWER_BY = 2

_LONGEST_CASE_S = 86_400
_LARGEST_QUEUE_BYTES = 1_000_000_000
_BUILD_S, _BUILD_S_PER_NODE = 1.5, 0.03  # for the forecast only


class EmulatedEngine(Engine):
    method = "Payload rides TCP, tuned to act like RDMA queue pairs; it is not RoCE."
    abilities = Abilities(real_packets=True, queues=True, pfc=True, congestion_control=True, needs_root=True)
    programs: ClassVar[Mapping[str, str]] = machine.HOST_PROGRAMS  # those that it runs, with their Debian packages

    @abstractmethod
    def build(self, policy: Policy, model: LinkModel) -> "Emulator":
        """Bring up a working fabric. It is called inside a sandbox."""

    def run(self, job: Job, observer: Observer) -> None:
        self.prepare([job], observer).run(job, observer)

    def adapt(self, job: Job) -> Job:
        """With DCQCN a queue may take what a RoCE switch would give it."""
        job, transport = super().adapt(job), job.transport
        if transport.congestion_control != "dcqcn":
            return job
        remark_on_emulation_settings(job)
        roce = resolve(transport.roce)
        share = 1.0 if transport.pfc else roce.pool_share / (1 + roce.pool_share)
        return replace(job, buffer_bytes=min(_LARGEST_QUEUE_BYTES, round(share * largest_buffer(job.fabric, roce))))

    def check(self, job: Job) -> None:
        self.check_machine(job.router, job.transport)

    def check_machine(self, router: Router, transport: Transport) -> None:
        """Check all that can be known before the traffic is."""
        if router.lanes > MAX_LANES:
            raise MachineError(
                f"an emulated fabric's addresses tell at most {MAX_LANES} uplinks or paths apart; use --engine fluid"
            )
        machine.check_privileges()
        machine.check_programs(self.programs)
        machine.check_room(router.fabric, connections=0)
        check_transport(transport)

    def prepare(self, jobs: Sequence[Job], observer: Observer) -> "ScaledEngine":
        """Play each job on the fluid model, and from that choose one scale for them all."""
        predictions = {job.label: simulate(job) for job in jobs}
        for job in jobs:
            outcomes = predictions[job.label].outcomes
            check_slowdowns(job)
            machine.check_room(job.fabric, connections_needed(outcomes).total(), most_at_once(outcomes))
            if job.streams:
                machine.check_iperf()
        forced, capacity = jobs[0].scale, None
        if not forced.rate and not (capacity := cached_capacity(self.name)):
            observer.observe(Note("Measuring what this machine can carry; this is done once."))
            capacity = self.measure_capacity()
        scale = choose_scale([(job, predictions[job.label]) for job in jobs], forced, capacity)
        scaled = ScaledEngine(self, scale, predictions, jobs[0].fabric.nic_bps, may_retry=not forced.rate)
        if (expected_s := sum(scaled.forecast(job).wall_s for job in jobs)) > _LONGEST_CASE_S:
            raise InputError(
                f"emulating this would take {expected_s / 86_400:.3g} days; "
                "use --engine fluid, fewer transfers, or a lower scale.stretch"
            )
        return scaled

    def measure_capacity(self) -> Capacity:
        """Measure how fast this machine forwards frames, and keep the answer for later runs."""
        from zcube.engines.emulated.calibration import calibrate  # it loads Mininet, which only Linux can

        capacity = Sandbox().run(calibrate, self.build)
        store_capacity(self.name, capacity)
        return capacity


class ScaledEngine(Engine):
    """An emulated engine that has been prepared for one case."""

    def __init__(
        self, engine: EmulatedEngine, scale: Scale, predictions: dict[str, Prediction], nic_bps: float, may_retry: bool
    ) -> None:
        super().__init__(engine.name)
        self.description, self.method, self.abilities = engine.description, engine.method, engine.abilities
        self._build = engine.build
        self._scale = scale
        self._predictions = predictions  # by the fabric's label
        self._nic_bps = nic_bps
        self._may_retry = may_retry

    def run(self, job: Job, observer: Observer) -> None:
        from zcube.engines.emulated.playing import Setup, emulate  # it loads Mininet, which only Linux can

        prediction = self._predictions[job.label]
        wall_s = prediction.busy_s * self._scale.stretch
        setup = Setup(self._build, self._scale, connections_needed(prediction.outcomes), wall_s)
        Sandbox(partial(_pass_on, observer)).run(emulate, job, setup)

    def describe_setup(self) -> str:
        scale = self._scale
        return (
            f"NICs run at {format_rate(self._nic_bps / scale.rate, 3)} (1/{scale.rate:,.0f} of their rate), "
            f"and time is stretched by a factor of {scale.stretch:,.4g}."
            + (" Transfers keep their real sizes." if scale.size_factor == 1 else "")
        )

    def forecast(self, job: Job) -> Forecast:
        prediction = self._predictions[job.label]
        build_s = _BUILD_S + _BUILD_S_PER_NODE * len(job.fabric.names)
        return Forecast(build_s + prediction.busy_s * self._scale.stretch, prediction.outcomes)

    def second_attempt(self, run: Run) -> "ScaledEngine | None":
        if not self._may_retry or not any(fault.slower_helps for fault in run.faults or ()):
            return None
        slower = copy.copy(self)
        slower._scale, slower._may_retry = self._scale.slower(RETRY_SLOWER_BY), False
        return slower


def _pass_on(observer: Observer, observations: list[Observation]) -> None:
    for observation in observations:
        observer.observe(observation)

"""The base of the engines that send real packets. They differ only in their switches."""

import copy
import math
import statistics
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, ClassVar

from zcube.controllers.policies.policy import Policy
from zcube.engines.emulated.capacity import Capacity, cached_capacity, store_capacity
from zcube.engines.emulated.scaling import check_slowdowns, connections_needed, most_at_once
from zcube.engines.emulated.tuning import Tuning, tune
from zcube.engines.emulated.verdict import stalled_share
from zcube.engines.engine import Engine, Forecast, remark_on_emulation_settings
from zcube.results.run import Run
from zcube.results.summary import Abilities
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.addresses import MAX_LANES
from zcube.testbed.emulation.features import check_transport
from zcube.testbed.emulation.links import MTU, LinkModel
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.errors import InputError, MachineError, fluid_could_do_it
from zcube.testbed.fluid.simulation import Prediction, simulate
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.wording import significant
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import Note, Observation, Observer
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.model.router import Router
from zcube.testbed.model.shared_buffer import largest_buffer
from zcube.testbed.model.transport import Transport

if TYPE_CHECKING:
    from zcube.testbed.emulation.emulator import Emulator

# A second attempt is slower by a factor in this range: twice what the first attempt fell behind by.
RETRY_SLOWER_BY = (2, 8)

MOST_MOONCAKE_GPUS = 128

_LONGEST_CASE_S = 86_400
_LARGEST_QUEUE_BYTES = 1_000_000_000
_SENSITIVITY_STEP = 0.05
_BUILD_S, _BUILD_S_PER_NODE = 1.2, 0.012  # for the forecast only


class EmulatedEngine(Engine):
    method = "Payload rides TCP, tuned to act like RDMA queue pairs; it is not RoCE."
    abilities = Abilities(real_packets=True, queues=True, pfc=True, congestion_control=True, needs_root=True)
    programs: ClassVar[dict[str, str]] = machine.HOST_PROGRAMS  # those that it runs, with their Debian packages

    @staticmethod
    @abstractmethod
    def build(policy: Policy, model: LinkModel) -> "Emulator":
        """Bring up a working fabric. It is called inside a sandbox."""

    def run(self, job: Job, observer: Observer) -> None:
        self.prepare([job], observer).run(job, observer)

    def adapt(self, job: Job) -> Job:
        """With DCQCN a queue may take what a RoCE switch would give it."""
        job, transport = super().adapt(job), job.transport
        if job.runs_other_software:
            _check_other_software(job)
        if transport.congestion_control != "dcqcn":
            return job
        remark_on_emulation_settings(job)
        roce = resolve(transport.roce)
        share = 1.0 if transport.pfc else roce.pool_share / (1 + roce.pool_share)
        return replace(job, buffer_bytes=min(_LARGEST_QUEUE_BYTES, round(share * largest_buffer(job.fabric, roce))))

    def check(self, job: Job) -> None:
        self.check_machine(job.router, job.transport, may_fail=bool(job.changes))
        if job.sender == "mooncake":
            machine.check_mooncake()

    def check_machine(self, router: Router, transport: Transport, may_fail: bool = True) -> None:
        """Check all that can be known before the traffic is."""
        if router.lanes > (most := MAX_LANES if may_fail or transport.pfc else MAX_LANES + 1):
            raise MachineError(
                f"an emulated fabric's addresses tell at most {most} uplinks or paths apart; give it fewer"
            )
        machine.check_privileges()
        machine.check_programs(self.programs)
        machine.check_room(router.fabric)
        check_transport(transport)

    def prepare(self, jobs: Sequence[Job], observer: Observer) -> "ScaledEngine":
        """Play each job on the fluid model, and from that choose one scale for them all."""
        predictions = {job.label: simulate(job) for job in jobs}
        with fluid_could_do_it(not jobs[0].program_gpus):
            return self._scaled(jobs, predictions, observer)

    def _scaled(self, jobs: Sequence[Job], predictions: dict[str, Prediction], observer: Observer) -> "ScaledEngine":
        for job in jobs:
            outcomes = predictions[job.label].outcomes
            check_slowdowns(job)
            processes = job.fabric.gpus if job.sender == "mooncake" else len(job.program_gpus)
            machine.check_room(job.fabric, connections_needed(outcomes).total(), most_at_once(outcomes), processes)
            if job.streams:
                machine.check_iperf()
        forced, capacity = jobs[0].scale, None
        if not forced.rate and not (capacity := cached_capacity(self.name)):
            observer.observe(Note("Measuring what this machine can carry; this is done once."))
            capacity = self.measure_capacity()
        tuning = tune([(job, predictions[job.label]) for job in jobs], capacity)
        scaled = ScaledEngine(self, tuning, predictions, jobs[0])
        if (expected_s := sum(scaled.forecast(job).wall_s for job in jobs)) > _LONGEST_CASE_S:
            raise InputError(
                f"emulating this would take {expected_s / 86_400:.3g} days; "
                "use fewer transfers or a lower scale.stretch"
            )
        return scaled

    def versions(self) -> dict[str, str]:
        try:
            return {"mooncake": metadata.version("mooncake-transfer-engine-non-cuda")}
        except metadata.PackageNotFoundError:
            return {}

    def measure_capacity(self) -> Capacity:
        """Measure how fast this machine forwards frames, and keep the answer for later runs."""
        from zcube.engines.emulated.calibration import calibrate  # it loads Mininet, which only Linux can

        capacity = Sandbox().run(calibrate, self.build)
        store_capacity(self.name, capacity)
        return capacity


class ScaledEngine(Engine):
    """An emulated engine that has been prepared for one case."""

    def __init__(
        self, engine: EmulatedEngine, tuning: Tuning, predictions: dict[str, Prediction], first_job: Job
    ) -> None:
        super().__init__(engine.name)
        self.description, self.method, self.abilities = engine.description, engine.method, engine.abilities
        self._build = engine.build
        self._tuning = tuning
        self._predictions = predictions  # by the fabric's label
        self._nic_bps = first_job.fabric.nic_bps
        # A program's own CPU time is not stretched, so its times can only be compared at one scale.
        self._may_retry = not first_job.scale.rate and not first_job.program_gpus

    def run(self, job: Job, observer: Observer) -> None:
        from zcube.engines.emulated.playing import Setup, emulate  # these load Mininet, which only Linux can
        from zcube.engines.emulated.senders import Expected
        from zcube.testbed.emulation.account import callers_account

        prediction, scale = self._predictions[job.label], self._tuning.scale
        sent = [outcome for outcome in prediction.outcomes if outcome.legs]
        expected = Expected(
            scale,
            connections_needed(prediction.outcomes),
            sizes_bytes=[math.ceil(outcome.transfer.size_bytes * scale.size_factor) for outcome in prediction.outcomes],
            longest_transfer_s=scale.stretch * max((outcome.completion_s or 0.0 for outcome in sent), default=0.0),
            account=callers_account(),
        )
        setup = Setup(
            self._build,
            self._tuning.link_model(job),
            expected,
            expected_wall_s=prediction.busy_s * scale.stretch,
            expected_transfer_s=_mean_transfer_s(prediction) * scale.stretch,
            sensitivity=_sensitivity(job, prediction),
        )
        Sandbox(partial(_pass_on, observer)).run(emulate, job, setup)

    def describe_setup(self) -> str:
        scale, framing = self._tuning
        return (
            f"NICs run at {format_rate(self._nic_bps / scale.rate, 3)} (1/{scale.rate:,.0f} of their rate), "
            f"and time is stretched by a factor of {significant(scale.stretch)}."
            + (" Transfers keep their real sizes." if scale.size_factor == 1 else "")
            + (f" Frames are of {framing.mtu:,} bytes." if framing.mtu != MTU else "")
        )

    def forecast(self, job: Job) -> Forecast:
        prediction = self._predictions[job.label]
        if job.program_gpus:
            return Forecast(0.0, ())  # how long it runs is the program's business
        build_s = _BUILD_S + _BUILD_S_PER_NODE * len(job.fabric.names)
        return Forecast(build_s + prediction.busy_s * self._tuning.scale.stretch, prediction.outcomes)

    def second_attempt(self, run: Run) -> "ScaledEngine | None":
        if not self._may_retry or not any(fault.slower_helps for fault in run.faults or ()):
            return None
        assert run.emulation
        least, most = RETRY_SLOWER_BY
        times = min(most, max(least, math.floor(least / (1 - stalled_share(run.emulation.evidence)))))
        slower = copy.copy(self)
        slower._tuning, slower._may_retry = self._tuning._replace(scale=self._tuning.scale.slower(times)), False
        return slower


def _check_other_software(job: Job) -> None:
    """Refuse what only our own sender can do."""
    what = "a program" if job.program_gpus else "Mooncake"
    if job.transport.congestion_control == "dcqcn":
        raise InputError(f"DCQCN paces the built-in sender's sockets, and cannot pace {what}; use another control")
    if job.program_gpus and job.scale.stretch and job.scale.stretch != job.scale.rate:
        raise InputError("scale.stretch: a program's bytes cannot be scaled, so set only scale.rate")
    if job.sender == "mooncake" and job.changes:
        raise InputError("Mooncake cannot move a transfer to another path; leave out `events` or workload.sender")
    if job.sender == "mooncake" and job.fabric.gpus > MOST_MOONCAKE_GPUS:
        raise InputError(f"Mooncake has a process for each GPU, and takes at most {MOST_MOONCAKE_GPUS} of them")


def _mean_transfer_s(prediction: Prediction) -> float:
    times_s = [outcome.completion_s for outcome in prediction.outcomes if outcome.legs and outcome.completion_s]
    return statistics.fmean(times_s) if times_s else 0.0


def _sensitivity(job: Job, prediction: Prediction) -> float:
    """A delay makes a transfer overlap with later ones, and so delays those too. The fluid model says by how much."""
    if not (mean_s := _mean_transfer_s(prediction)):
        return 1.0
    slower_s = _mean_transfer_s(simulate(job, rate_share=1 / (1 + _SENSITIVITY_STEP)))
    return max(1.0, (slower_s / mean_s - 1) / _SENSITIVITY_STEP)


def _pass_on(observer: Observer, observations: list[Observation]) -> None:
    for observation in observations:
        observer.observe(observation)

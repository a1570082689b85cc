"""The `roce` engine: a packet-level model of RoCE NICs and shared-buffer switches, in real units."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from zcube.controllers.policies.choices.spray import spray
from zcube.controllers.policies.policy import Policy
from zcube.engines.engine import Engine, Forecast, remark_on_emulation_settings
from zcube.results.summary import Abilities
from zcube.testbed.errors import InputError, fluid_could_do_it
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.io.units import format_duration
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import Note, Observer
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.model.shared_buffer import plan_buffers
from zcube.testbed.roce.method import Method, choose_method

_LONGEST_JOB_S = 86_400


class _Plan(NamedTuple):
    method: Method
    expected: Sequence[Outcome]


class RoceEngine(Engine):
    description = "a packet-level model of RoCE"
    method = (
        "These results come from a model of RoCE NICs and shared-buffer switches, in real units. "
        "No real packets were sent."
    )
    abilities = Abilities(queues=True, pfc=True, congestion_control=True, latency=True, roce=True, bulk_traffic=True)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._plans: dict[str, _Plan] = {}  # by the fabric's label, once it has been prepared for a case

    def adapt(self, job: Job) -> Job:
        """PFC and DCQCN are on unless the scenario says otherwise. Switches that balance each packet get every path."""
        transport, router = job.transport, job.router
        if transport.congestion_control == "dctcp":
            raise InputError(f"the {self.name} engine has no dctcp; set congestion_control to dcqcn, window or none")
        if "pfc" in transport.unset:
            transport = replace(transport, pfc=True)
        if "congestion_control" in transport.unset:
            transport = replace(transport, congestion_control="dcqcn")
        remark_on_emulation_settings(job)
        plan_buffers(job.fabric, resolve(transport.roce), transport.pfc)
        if router.per_packet:
            assert isinstance(router, Policy)
            router = replace(
                router, choice=spray, collisions="even shared out packet by packet, there was more than the links carry"
            )
        return self.with_medium(replace(job, transport=transport, router=router))

    def prepare(self, jobs: Sequence[Job], observer: Observer) -> "RoceEngine":
        prepared = copy.copy(self)
        prepared._plans = {job.label: _plan(job, observer) for job in jobs}
        return prepared

    def forecast(self, job: Job) -> Forecast | None:
        plan = self._plans.get(job.label)
        return Forecast(plan.method.wall_s, plan.expected) if plan else None

    def run(self, job: Job, observer: Observer) -> None:
        from zcube.testbed.roce import simulation  # numba is slow to load

        simulation.simulate(job, (self._plans.get(job.label) or _plan(job, observer)).method, observer)


def _plan(job: Job, observer: Observer) -> _Plan:
    """Play the job on the fluid model, to see how much work it is."""
    from zcube.testbed.roce.simulation import shortcut_holds

    roce, prediction = resolve(job.transport.roce), simulate(job)
    method = choose_method(job, roce, prediction.outcomes, prediction.busy_s, bulk=prediction.bulk)
    _check_time(job, method)
    if not method.step_s or job.transport.pfc:
        return _Plan(method, prediction.outcomes)
    trial = f"about {format_duration(method.wall_s)} at most"
    observer.observe(Note(f"{job.label} has no PFC, so a trial run will show whether it drops packets ({trial})."))
    if not shortcut_holds(job, method):
        observer.observe(Note(f"{job.label} drops packets, so it is run packet by packet."))
        method = choose_method(job, roce, prediction.outcomes, prediction.busy_s, may_step=False, bulk=prediction.bulk)
        _check_time(job, method)
    return _Plan(method, prediction.outcomes)


@fluid_could_do_it()
def _check_time(job: Job, method: Method) -> None:
    if method.wall_s > _LONGEST_JOB_S:
        how = "" if method.step_s else " packet by packet"
        raise InputError(
            f"modelling {job.label}{how} would take {format_duration(method.wall_s)}; "
            "ask for fewer or smaller transfers"
        )

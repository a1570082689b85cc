"""Turns a scenario into the jobs that engines run, and refuses what no engine could run."""

from collections.abc import Mapping
from dataclasses import replace

from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.registry import make_policy
from zcube.scenarios.cases import CasePart, make_cases
from zcube.scenarios.schema import FabricSettings, Scenario
from zcube.scenarios.size import check_before_making_traffic, check_scenario_size, checked_size
from zcube.testbed.errors import InputError, located
from zcube.testbed.fluid.simulation import spare_capacities
from zcube.testbed.model.events import timeline
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.job import Job
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.model.workload import NamedWorkload
from zcube.traffic.workloads.base.schedulers import RANDOM, SCHEDULERS, Scheduler

Jobs = dict[str, dict[str, Job]]  # by case, then by the fabric's label


def make_jobs(scenario: Scenario, functions: Mapping[str, UserChoice] | None = None) -> Jobs:
    """A job for every case on every fabric. `functions` are users' own policies, by label."""
    routers = {}
    for label, settings in scenario.fabrics.items():
        with located(f"fabrics.{label}"):
            policy = (functions or {}).get(label, settings.with_defaults_from(scenario).policy)
            routers[label] = make_policy(settings.build(), policy)
            check_before_making_traffic(scenario.named_workloads().values(), routers[label], settings.queue_pairs)
    variants = dict.fromkeys((settings.gpus, settings.pxn) for settings in scenario.fabrics.values())
    cases = {variant: make_cases(scenario, *variant) for variant in variants}
    jobs: Jobs = {case: {} for by_name in cases.values() for case in by_name}
    sizes = []
    for label, settings in scenario.fabrics.items():
        fabric, options = routers[label].fabric, settings.with_defaults_from(scenario)
        with located(f"fabrics.{label}"):
            idle = Job(
                routers[label],
                workloads=(),
                seed=scenario.seed,
                nvlink_bps=scenario.cluster.nvlink,
                changes=timeline(fabric, options.events or ()),
                transport=options.transport(),
                label=label,
                buffer_bytes=scenario.buffer,
                scale=scenario.scale,
            )
            resolve(idle.transport.roce)
            scheduler = SCHEDULERS[options.scheduler or RANDOM.name]
            for case, parts in cases[settings.gpus, settings.pxn].items():
                _check_scheduler(scheduler, parts)
                workloads = tuple(_named(part, settings, fabric, scheduler) for part in parts)
                job = replace(idle, workloads=workloads, scheduler=scheduler.name, case=case)
                _check_background(job)
                sizes.append(checked_size(job))
                jobs[case][label] = replace(job, planned_transfers=sizes[-1].transfers)
        check_scenario_size(sizes)
    return jobs


def by_label(jobs: Jobs) -> dict[str, Job]:
    """One job of each fabric."""
    return {label: job for case in jobs.values() for label, job in case.items()}


def _named(part: CasePart, settings: FabricSettings, fabric: Fabric, scheduler: Scheduler) -> NamedWorkload:
    case = part.case
    return NamedWorkload(
        case.with_scheduler(scheduler) if case.with_scheduler else case.workload,
        queue_pairs=settings.queue_pairs or _enough_queue_pairs(fabric, part.settings.queue_pairs),
        name=part.name,
        type=part.settings.type,
        case=part.case_name,
        background=part.background,
        notes=case.notes,
        id_offset=part.id_offset,
        first_id=case.first_id,
        sender=case.sender,
    )


def _check_scheduler(scheduler: Scheduler, parts: list[CasePart]) -> None:
    if scheduler != RANDOM and not any(part.case.with_scheduler for part in parts):
        raise InputError(
            f"the scheduler {scheduler.name} chooses receivers, but this workload names them; use kv-burst or serving"
        )


def _check_background(job: Job) -> None:
    """Background streams must leave room on every link, and keep their paths, in every state of the cables."""
    if job.streams:
        for change in (None, *job.changes):
            spare_capacities(job, change)


def _enough_queue_pairs(fabric: Fabric, asked: int) -> int:
    """Round up to a multiple of the NIC's ports, since the usual two queue pairs would leave most of many idle."""
    ports = len(fabric.ports_of[0])
    return -(-asked // ports) * ports if ports > 2 else asked

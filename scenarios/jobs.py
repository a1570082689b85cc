"""Turns a scenario into what the engines run, and refuses what none of them could."""

from collections.abc import Mapping

from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.registry import make_policy
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics.custom import Custom
from zcube.testbed.fluid.simulation import spare_capacities
from zcube.testbed.model.events import timeline
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.playback import Job
from zcube.traffic.workloads.base.settings import ONLY_CASE, Case, WorkloadSettings
from zcube.traffic.workloads.collective.settings import StepSettings
from zcube.traffic.workloads.flows.settings import Flows

Jobs = dict[str, dict[str, Job]]  # by case, then by label


def make_jobs(scenario: Scenario, functions: Mapping[str, UserChoice] | None = None) -> Jobs:
    """Every workload on every fabric. `functions` are users' own policies, by label."""
    fabrics = {}
    for label, settings in scenario.fabrics.items():
        with located(f"fabrics.{label}"):
            fabrics[label] = settings.build()
    kinds = dict.fromkeys((settings.gpus, settings.pxn) for settings in scenario.fabrics.values())
    with located("workload"):
        cases = {kind: _cases(scenario, *kind) for kind in kinds}
    jobs: Jobs = {case: {} for own in cases.values() for case in own}
    for label, settings in scenario.fabrics.items():
        fabric, options = fabrics[label], settings.over(scenario)
        with located(f"fabrics.{label}"):
            policy = make_policy(fabric, (functions or {}).get(label, options.policy))
            changes = timeline(fabric, options.events or ())
            transport = options.transport()
            transport.check_buffer(fabric, scenario.buffer)
            scheduler = options.scheduler or "random"
            queue_pairs = settings.queue_pairs or _enough_queue_pairs(fabric, scenario.workload.queue_pairs)
            for case, traffic in cases[settings.gpus, settings.pxn].items():
                workload = traffic.workload(queue_pairs, scheduler, scenario.seed)
                job = Job(policy, workload, scenario.seed, scenario.cluster.nvlink, changes, transport, scheduler)
                for change in (None, *changes) if workload.background else ():
                    spare_capacities(job, change)
                jobs[case][label] = job
    return jobs


def by_label(jobs: Jobs) -> dict[str, Job]:
    """One of each fabric's."""
    return {label: job for own in jobs.values() for label, job in own.items()}


def _cases(scenario: Scenario, gpus: int, pxn: bool | None) -> dict[str, Case]:
    """Only fabrics of one size are compared, so each size has cases of its own."""
    workload = _workload(scenario)
    if pxn is not None:
        if not isinstance(workload, StepSettings):
            raise InputError("a fabric sets pxn, which only the workloads collective and moe use; leave it out")
        workload = workload.model_copy(update={"pxn": pxn})
    cases = workload.cases(scenario.cluster.model_copy(update={"gpus": gpus}), scenario.seed)
    if all(settings.gpus == gpus for settings in scenario.fabrics.values()):
        return dict(cases)
    return {f"{name} on {gpus} GPUs".removeprefix(f"{ONLY_CASE} on "): case for name, case in cases.items()}


def _workload(scenario: Scenario) -> WorkloadSettings:
    """Another tool's flows name the nodes of that tool's topology."""
    files = [settings.file for settings in scenario.fabrics.values() if isinstance(settings, Custom)]
    if isinstance(scenario.workload, Flows) and files and not scenario.workload.topology:
        return scenario.workload.model_copy(update={"topology": files[0]})
    return scenario.workload


def _enough_queue_pairs(fabric: Fabric, asked: int) -> int:
    """A NIC of many ports would idle most of them with the usual two."""
    ports = len(fabric.ports_of[0])
    return -(-asked // ports) * ports if ports > 2 else asked

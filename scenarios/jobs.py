"""Turns a scenario into what the engines run, and refuses what none of them could."""

from collections.abc import Mapping

from controllers.choices.user import UserChoice
from controllers.policies import make_policy
from scenarios.engines.fluid import spare_capacities
from scenarios.schema import Scenario
from testbed.errors import located
from testbed.events import timeline
from testbed.fabric import Fabric
from testbed.fabrics.custom import Custom
from testbed.playback import Job
from traffic.flows import Flows
from traffic.workload_settings import WorkloadSettings

Jobs = dict[str, dict[str, Job]]  # by case, then by label


def make_jobs(scenario: Scenario, functions: Mapping[str, UserChoice] | None = None) -> Jobs:
    """Every workload on every fabric. `functions` are users' own policies, by label."""
    fabrics = {}
    for label, settings in scenario.fabrics.items():
        with located(f"fabrics.{label}"):
            fabrics[label] = settings.build()
    sizes = sorted({settings.gpus for settings in scenario.fabrics.values()})
    cases = {}
    for gpus in sizes:  # only fabrics of one size are compared
        with located("workload"):
            own = _workload(scenario).cases(scenario.cluster.model_copy(update={"gpus": gpus}), scenario.seed)
        cases[gpus] = {
            f"{case} on {gpus} GPUs".removeprefix("main on ") if sizes[1:] else case: own[case] for case in own
        }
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
            for case, traffic in cases[settings.gpus].items():
                workload = traffic.workload(queue_pairs, scheduler, scenario.seed)
                job = Job(policy, workload, scenario.seed, scenario.cluster.nvlink, changes, transport, scheduler)
                for change in (None, *changes) if workload.background else ():
                    spare_capacities(job, change)
                jobs[case][label] = job
    return jobs


def by_label(jobs: Jobs) -> dict[str, Job]:
    """One of each fabric's."""
    return {label: job for own in jobs.values() for label, job in own.items()}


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

"""What every engine is: a statement of what it can do, and a way to run a job."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from zcube.results.recorder import Recorder
from zcube.results.run import Run
from zcube.results.summary import Abilities, EngineInfo
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES
from zcube.testbed.io.garbage import collector_paused
from zcube.testbed.io.remarks import remark
from zcube.testbed.model.job import Job
from zcube.testbed.model.observer import Observer
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.roce_settings import RoceSettings
from zcube.testbed.model.transport import Thresholds
from zcube.testbed.model.workload import Medium


class Forecast(NamedTuple):
    """What an engine expects of a job before it runs it."""

    wall_s: float
    outcomes: Sequence[Outcome]


class Engine(ABC):
    """A subclass gives `description`, `abilities` and `run`. The other methods are for engines that need set-up."""

    description: str  # a few words, shown after its name
    method: str = ""  # sentences for the report, on how its results come about
    abilities: Abilities = Abilities()

    def __init__(self, name: str) -> None:
        if unknown := self.abilities.model_extra:
            raise TypeError(f"the engine {name} claims the ability {min(unknown)}, which Abilities does not have")
        self.name = name

    @abstractmethod
    def run(self, job: Job, observer: Observer) -> None:
        """Play the job, and tell the observer what happens. Raise a MachineError if it cannot get to its end."""

    def adapt(self, job: Job) -> Job:
        """The job as this engine will run it, with its own defaults. Raise an InputError if it cannot work."""
        if job.buffer_bytes:
            job.transport.check_buffer(job.fabric, job.buffer_bytes)
        runs_dcqcn = self.abilities.congestion_control and job.transport.congestion_control == "dcqcn"
        if job.transport.roce != RoceSettings() and not runs_dcqcn:
            condition = " without congestion_control: dcqcn" if self.abilities.congestion_control else ""
            remark(f"On the {self.name} engine, the settings under `roce` have no effect{condition}.")
        return self.with_medium(job)

    def with_medium(self, job: Job) -> Job:
        """Tell the job's workloads what will carry their bytes."""
        abilities = self.abilities
        medium: Medium = "transfers" if not abilities.bulk_traffic else "queues" if abilities.queues else "shares"
        for named in job.workloads:
            named.workload.check_medium(medium)
        if job.sender != "builtin" and not abilities.real_packets:
            remark(f"The {self.name} engine sends no real packets, so workload.sender has no effect.")
        return replace(job, medium=medium)

    def check(self, job: Job) -> None:  # noqa: B027
        """Raise if this machine cannot run the job. It is called before any job runs, so it should be quick."""

    def prepare(self, jobs: Sequence[Job], observer: Observer) -> "Engine":
        """The engine, set up for the jobs of one case, which are compared and so must run alike."""
        return self

    def describe_setup(self) -> str:
        """What `prepare` has chosen, as a sentence for the user."""
        return ""

    def forecast(self, job: Job) -> Forecast | None:
        """With a forecast, a run shows a progress bar, and what it measured is kept if it is cut short."""
        return None

    def second_attempt(self, run: Run) -> "Engine | None":
        """If the run cannot be trusted and a slower set-up could help: the engine to run its job again with."""
        return None

    def versions(self) -> dict[str, str]:
        """Of the programs that it depends on, by name."""
        return {}

    @property
    def info(self) -> EngineInfo:
        """What results store of the engine, so that a report never needs the engine itself."""
        return EngineInfo(description=self.description, method=self.method, abilities=self.abilities)


def remark_on_emulation_settings(job: Job) -> None:
    """For a job whose switches are those of `roce`."""
    if job.buffer_bytes not in (None, DEFAULT_BUFFER_BYTES) or job.transport.thresholds != Thresholds():
        remark("`buffer` and `thresholds` have no effect on RoCE's switches; set roce.buffer, roce.kmin and the like.")


@collector_paused()
def record_run(engine: Engine, job: Job) -> Run:
    """Run one job by itself, and write nothing."""
    job = engine.adapt(job)
    recorder = Recorder(job)
    engine.prepare([job], recorder).run(job, recorder)
    return recorder.run()

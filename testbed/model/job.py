"""A job: the unit of work that an engine runs."""

from dataclasses import dataclass, field

from zcube.testbed.model.events import Change
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.router import Router
from zcube.testbed.model.routing import Route
from zcube.testbed.model.scale import ScaleSettings
from zcube.testbed.model.transport import Transport
from zcube.testbed.model.workload import BulkPriority, Medium, NamedWorkload, SenderName, Stream

ONLY_CASE = "main"  # the name of the case, where a scenario has just one


@dataclass(frozen=True)
class Job:
    """One case of a scenario's traffic, on one of its fabrics."""

    router: Router
    workloads: tuple[NamedWorkload, ...]
    seed: int
    nvlink_bps: float
    changes: tuple[Change, ...] = ()
    transport: Transport = field(default_factory=Transport)
    scheduler: str = "random"  # the name of what chooses the workloads' receivers
    label: str = ""  # the fabric's name in the scenario
    case: str = ONLY_CASE
    buffer_bytes: int | None = None  # for each port; None leaves it to the engine
    scale: ScaleSettings = field(default_factory=ScaleSettings)
    planned_transfers: int = 0  # of the workloads that know how many they will send
    medium: Medium = "shares"  # the engine's, also while the fluid model forecasts the job for it
    watched: bool = False  # in the live view, whose browser may share this machine

    @property
    def fabric(self) -> Fabric:
        return self.router.fabric

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.label if self.case == ONLY_CASE else f"{self.label}, case {self.case}"

    @property
    def streams(self) -> list[Stream]:
        """The background traffic of all the workloads."""
        return [stream for named in self.workloads for stream in named.background]

    @property
    def bulk_priority(self) -> BulkPriority:
        """That of the first workload that asks for one."""
        asked = (named.workload.bulk_priority for named in self.workloads)
        return next((priority for priority in asked if priority != "same"), "same")

    @property
    def sender(self) -> SenderName:
        """A workload with any but the built-in one is alone in its job."""
        return self.workloads[0].sender if self.workloads else "builtin"

    @property
    def program_gpus(self) -> tuple[int, ...]:
        return tuple(gpu for named in self.workloads for gpu in named.workload.program_gpus)

    @property
    def runs_other_software(self) -> bool:
        """Whether real packets come from programs that know nothing of the testbed."""
        return self.sender != "builtin" or bool(self.program_gpus)

    def routed_streams(self) -> list[tuple[Stream, Route]]:
        """Each background stream, with the route that it keeps for the whole run."""
        return [
            (stream, self.router.draw(stream.src, stream.dst, 1, f"{self.seed}/background/{index}")[0])
            for index, stream in enumerate(self.streams)
        ]

"""Workloads that a plug-in's function plays, and the decorator that adds one."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.plugins.functions import AnyFunction, Function
from zcube.testbed.plugins.signature import arguments, settings_class
from zcube.traffic.workloads.base.settings import Case, WorkloadSettings
from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.registry import WORKLOADS
from zcube.traffic.workloads.scripted.recorded import RecordedAnalysis, RecordedReport
from zcube.traffic.workloads.scripted.traffic import Script

T = TypeVar("T", bound=AnyFunction)


def workload(name: str) -> Callable[[T], T]:
    """Return a decorator that adds a function as the workload `name`.

    The function is called at the start of every run, and sends transfers through its first argument, a
    `zcube.Traffic`. Its other parameters become the workload's settings.
    """
    name = WORKLOADS.checked_name(name)

    def register(decorated: T) -> T:
        WORKLOADS.register(name, decorated, _workload_type)
        return decorated

    return register


class ScriptSettings(WorkloadSettings):
    _function: ClassVar[Function]

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        values = arguments(self._function.load(), self)
        return {ONLY_CASE: Case(Script(self.type, self._function, values, cluster, seed))}


# All that is needed to read the results of any such workload.
SCRIPTED = WorkloadType(ScriptSettings, RecordedAnalysis(), RecordedReport())


def _workload_type(decorated: AnyFunction, function: Function) -> WorkloadType:
    settings = settings_class(ScriptSettings, decorated)
    settings._function = function
    return WorkloadType(settings, SCRIPTED.analysis, SCRIPTED.report)

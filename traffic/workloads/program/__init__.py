"""Workload `program`: the user's own program runs on the GPUs' hosts, and sends whatever it likes."""

from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.program.results import ProgramAnalysis, ProgramReport
from zcube.traffic.workloads.program.settings import ProgramSettings

WORKLOAD = WorkloadType(ProgramSettings, ProgramAnalysis(), ProgramReport())

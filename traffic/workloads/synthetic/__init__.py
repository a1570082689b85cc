"""The field's standard traffic: `random-flows` at a load, and the patterns `permutation`, `incast` and `all-to-all`."""

from zcube.traffic.workloads.base.workload_type import WorkloadType
from zcube.traffic.workloads.synthetic.patterns import AllToAll, Incast, Permutation
from zcube.traffic.workloads.synthetic.random_flows import RandomFlows
from zcube.traffic.workloads.synthetic.report import SlowdownReport

RANDOM_FLOWS = WorkloadType(RandomFlows, None, SlowdownReport(), ("completion_mean_s", "slowdown_p50", "slowdown_p99"))
PERMUTATION = WorkloadType(Permutation, report=SlowdownReport())
INCAST = WorkloadType(Incast, report=SlowdownReport())
ALL_TO_ALL = WorkloadType(AllToAll, report=SlowdownReport())

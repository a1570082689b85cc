import pytest

from zcube.controllers.policies.registry import make_policy
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.model.job import Job
from zcube.testbed.model.workload import NamedWorkload, Transfer, Workload
from zcube.traffic.workloads.common.schedule import Schedule


class Relay(Workload):
    """A closed loop: each arrival is passed on, over the fabric and then inside a server."""

    hops = (0, 8, 9, 16)

    def begin(self, network):
        self.finished(network, Transfer(-1, 0, 0, 0))

    def finished(self, network, transfer):
        step = transfer.id + 1
        if step + 1 < len(self.hops):
            network.send(Transfer(step, self.hops[step], self.hops[step + 1], 5 * 10**9))


def test_a_workload_hears_of_each_completion_when_it_happens():
    outcomes = simulate(
        Job(make_policy(build_fabric("zcube")), (NamedWorkload(Relay(), 2),), seed=1, nvlink_bps=4e12)
    ).outcomes
    assert [outcome.start_s for outcome in outcomes] == pytest.approx([0, 0.1, 0.11])
    assert [outcome.completion_s for outcome in outcomes] == pytest.approx([0.1, 0.01, 0.1])
    assert [len(outcome.routes) for outcome in outcomes] == [2, 0, 2]


@pytest.mark.parametrize("transfer", [Transfer(0, 0, 32, 1), Transfer(0, -1, 8, 1), Transfer(0, 0, 8, 0)])
def test_a_transfer_that_cannot_exist_is_blamed_on_its_workload(transfer):
    named = NamedWorkload(Schedule(((0.0, transfer),)), 2, name="mine")
    with pytest.raises(ValueError, match="the workload mine sent"):
        simulate(Job(make_policy(build_fabric("zcube")), (named,), seed=1, nvlink_bps=4e12))

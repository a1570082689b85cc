import json
from dataclasses import replace
from pathlib import Path

import pytest

from zcube.engines.emulated.verdict import find_faults
from zcube.testbed.model.measurements import Evidence
from zcube.testbed.model.scale import Scale

RECORDED = {
    name: Evidence(**fields)
    for name, fields in json.loads(Path(__file__).with_name("recorded_evidence.json").read_text()).items()
}
HEALTHY = RECORDED["quiet machine, ovs, 32 GPUs"]
SCALE = Scale(rate=1000, stretch=1)


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_runs_have_faults_unless_the_machine_was_quiet(name):
    assert bool(find_faults(RECORDED[name], SCALE)) != name.startswith("quiet")


@pytest.mark.parametrize(
    ("change", "reason", "remedy"),
    [
        ({"drain_ratio": 0.9}, "drained at only 90%", "scale.rate=4000"),
        ({"starved_share": 0.2}, "waited for the machine", "scale.rate=4000"),
        ({"frames_lost": 500}, "500 frames were lost", "scale.rate=4000"),
        ({"mean_start_delay_s": 0.1}, "started 100 ms late", "scale.rate=4000"),
        ({"mean_notice_delay_s": 0.1}, "noticed 100 ms late", "scale.rate=4000"),
        ({"pause_actions": 900, "late_pause_actions": 10}, "10 of 900 PFC pauses", "scale.rate=4000"),
        ({"slowing_error_s": 0.1}, "changed its rate late", "scale.rate=4000"),
        ({"timeouts": 3}, "timed out 3 times with no drop", "scale.rate=4000"),
        ({"timeouts": 30, "queue_drops": 90}, "drops led to 30 TCP timeouts", "raise buffer"),
        ({"cpu_saturated_share": 0.9}, "every CPU was busy", "stop other programs"),
        ({"cpu_stolen_share": 0.2}, "hypervisor took 20%", "host"),
        ({"coarse_transfers": 101}, "101 of 200 transfers shrank", "scale.stretch"),
        ({"starved_share": None}, "too short to check", "scale.stretch"),
    ],
)
def test_each_kind_of_evidence_is_enough_alone_and_says_what_to_change(change, reason, remedy):
    (fault,) = find_faults(replace(HEALTHY, **change), SCALE)
    assert reason in fault.reason
    assert remedy in fault.remedy


def test_drops_in_the_modelled_queues_are_a_result_and_not_a_fault():
    assert find_faults(replace(HEALTHY, queue_drops=400, retransmissions=400), SCALE) == ()

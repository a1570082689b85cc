import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from zcube.analysis.findings import gaps_within_bounds
from zcube.engines.emulated.stalls import Spans, stalled_s
from zcube.engines.emulated.verdict import error_bound, find_faults
from zcube.results.summary import Fidelity
from zcube.testbed.model.measurements import Evidence
from zcube.testbed.model.scale import Scale
from zcube.testbed.statistics.ranking import rank

# Real runs, each with the error of its mean against a slow run on a quiet machine.
RECORDED = json.loads(Path(__file__).with_name("recorded_evidence.json").read_text())
HEALTHY = Evidence(**RECORDED["right: quiet machine, ovs"]["evidence"])
SCALE = Scale(rate=1000, stretch=1)


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_runs_are_degraded_only_if_wrong_and_are_within_their_bound(name):
    evidence = Evidence(**RECORDED[name]["evidence"])
    assert bool(find_faults(evidence, SCALE)) == name.startswith("wrong")
    assert abs(RECORDED[name]["error"]) <= error_bound(evidence)


@pytest.mark.parametrize(
    ("change", "reason", "remedy"),
    [
        ({"stalled_share": 0.05}, "waited for the machine, not for a link, 5%", "scale.rate=4000"),
        ({"stalled_share": 0.01, "sensitivity": 5}, "waited for the machine", "scale.rate=4000"),
        ({"stalled_share": None, "drain_ratio": 0.9}, "not for a link, 10%", "scale.rate=4000"),
        ({"stalled_share": None, "starved_share": 0.2}, "not for a link, 20%", "scale.rate=4000"),
        ({"stalled_share": 1.0}, "waited for the machine", "scale.rate=4000"),
        ({"frames_lost": 500}, "500 frames were lost", "scale.rate=4000"),
        ({"mean_start_delay_s": 0.1}, "started 100 ms late", "scale.rate=4000"),
        ({"mean_notice_delay_s": 0.1}, "noticed 100 ms late", "scale.rate=4000"),
        ({"pause_actions": 900, "late_pause_actions": 10}, "10 of 900 PFC pauses", "scale.rate=4000"),
        ({"slowing_error_s": 0.1}, "changed its rate late", "scale.rate=4000"),
        ({"timeouts": 3}, "3 TCP timeouts had no drop", "scale.rate=4000"),
        ({"timeouts": 30, "queue_drops": 90, "stalled_share": 0.5}, "drops led to 30 TCP timeouts", "raise buffer"),
        ({"coarse_transfers": 33}, "33 of 64 transfers shrank", "scale.stretch"),
        ({"starved_share": None}, "too short to check", "scale.stretch"),
    ],
)
def test_each_kind_of_evidence_is_enough_alone_and_says_what_to_change(change, reason, remedy):
    (fault,) = find_faults(replace(HEALTHY, **change), SCALE)
    assert reason in fault.reason
    assert remedy in fault.remedy


@pytest.mark.parametrize(
    "change",
    [{"queue_drops": 400, "retransmissions": 400}, {"cpu_saturated_share": 1.0}, {"cpu_stolen_share": 0.3}],
)
def test_modelled_drops_and_a_busy_machine_are_no_faults_by_themselves(change):
    assert find_faults(replace(HEALTHY, **change), SCALE) == ()
    assert error_bound(replace(HEALTHY, **change)) == error_bound(HEALTHY)


def test_small_delays_add_up():
    share = 0.025 * HEALTHY.mean_transfer_s
    delays = {"mean_start_delay_s": share, "mean_notice_delay_s": share, "slowing_error_s": share}
    assert not any(find_faults(replace(HEALTHY, **{name: share}), SCALE) for name in delays)
    assert len(find_faults(replace(HEALTHY, **delays), SCALE)) == 3


def stall_of_one_leg(*busy_s, frame_s=0.1):
    """The leg crosses every port, for all of some intervals of one second. Each argument is one port's busy times."""
    intervals = len(busy_s[0])
    spans = Spans(np.array([0]), np.array([intervals]), np.array([range(len(busy_s))]))
    return stalled_s(spans, np.ones(intervals), np.array(busy_s, float).T, np.full(len(busy_s), frame_s))[0]


def test_a_leg_is_not_stalled_while_any_port_on_its_route_is_busy():
    assert stall_of_one_leg([1, 1, 0.5, 0.5, 1, 1], [0.5, 0.5, 1, 1, 0.2, 0.2]) == pytest.approx(0)


def test_time_that_no_port_accounts_for_is_a_stall():
    assert stall_of_one_leg([1, 0.4, 1, 0.9], [0.5, 0.2, 0.5, 0.45]) == pytest.approx(0.7)


def test_two_ports_rounding_errors_do_not_hide_a_stall():
    """Both send for 95% of the time, but in whole frames, so that one of them looks fully busy in every interval."""
    assert stall_of_one_leg([1.0, 0.9] * 20, [0.9, 1.0] * 20, frame_s=0.1001) == pytest.approx(2, abs=0.11)


@pytest.mark.parametrize(
    ("slower_s", "bound", "warned"), [(1.05, 0.06, True), (1.05, 0.04, False), (1.02, 0.06, False)]
)
def test_a_finding_says_when_the_machine_could_have_caused_a_gap(slower_s, bound, warned):
    fidelity = Fidelity(verdict="faithful", reasons=[], remedies=[], error_bound=bound)
    warning = gaps_within_bounds(rank({"a": {0: 1.0}, "b": {0: slower_s}}), {"a": fidelity, "b": fidelity})
    assert warning.startswith(" The gap to b is within") == warned


def test_a_program_that_is_too_brief_is_not_told_to_raise_the_stretch():
    *_, fault = find_faults(replace(HEALTHY, mean_transfer_s=0.01), SCALE, of_program=True)
    assert fault[:2] == ("the program lasted 10 ms, too short to check", "have it send more, or raise scale.rate")

"""DCQCN's rate machine, against values worked out from its rules."""

import numpy as np
import pytest

from zcube.testbed.model.roce_settings import RoceSettings, resolve
from zcube.testbed.roce import control

US = control.PS_PER_US


class Pair:
    def __init__(self, **settings):
        self.settings = control.control_record(resolve(RoceSettings(**settings)))[0]
        self.state = np.zeros(1, control.RATE)[0]
        control.begin(self.state, 400e9)

    def cnp(self, time_us):
        control.on_cnp(self.state, self.settings, round(time_us * US))

    def gbps_at(self, time_us):
        control.run_timers(self.state, self.settings, round(time_us * US))
        return self.state["rate"] / 1e9


def test_nothing_runs_before_the_first_cnp():
    pair = Pair()
    control.on_sent(pair.state, pair.settings, 1e12)
    assert pair.gbps_at(1e6) == 400
    assert pair.state["due"] == control.NEVER


def test_the_decrease_timer_cuts_once_for_all_the_cnps_of_its_interval():
    pair = Pair(profile="hpcc")
    for time_us in (0, 0.5, 2.5):
        pair.cnp(time_us)
    alpha, g = 1.0, 1 / 256
    for had_cnp in (True, False, True, False):
        alpha = (1 - g) * alpha + g * had_cnp
    assert pair.gbps_at(3.9) == 400
    assert pair.gbps_at(4) == pair.gbps_at(300) == pytest.approx(400 * (1 - alpha / 2))


def test_cuts_in_a_row_keep_the_target_and_a_cut_after_a_rise_lowers_it():
    pair = Pair(profile="hpcc")
    pair.cnp(0)
    pair.cnp(5)
    low = pair.gbps_at(8)
    recovered = pair.gbps_at(308)
    assert recovered == pytest.approx((low + 400) / 2)
    pair.cnp(309)
    pair.gbps_at(312)
    assert pair.state["target"] / 1e9 == recovered
    targets = []
    for rise in (1, 2, 3):
        pair.gbps_at(312 + 300 * rise)
        targets.append(pair.state["target"] / 1e9 - recovered)
    assert targets == pytest.approx([0, 0.08, 0.88])


def test_the_papers_sender_cuts_at_once_and_recovers_five_times_before_it_adds():
    pair = Pair(profile="paper")
    pair.cnp(0)
    pair.cnp(50)
    assert pair.gbps_at(50) == 100
    assert [pair.gbps_at(50 + 55 * rise) for rise in range(1, 6)] == [150, 175, 187.5, 193.75, 196.875]
    assert pair.gbps_at(50 + 55 * 6) == pytest.approx((196.875 + 200.04) / 2)


def test_hyper_increase_waits_for_both_the_timer_and_the_byte_counter():
    pair = Pair(profile="paper")
    pair.cnp(0)
    pair.cnp(50)
    pair.gbps_at(50 + 55 * 10)
    assert pair.state["target"] == pytest.approx(200e9 + 5 * 40e6)
    control.on_sent(pair.state, pair.settings, 7 * 10e6)
    assert pair.state["target"] == pytest.approx(200e9 + 11 * 40e6 + 200e6)


def test_the_rate_stays_between_rmin_and_the_ports():
    pair = Pair(profile="hpcc")
    for time_us in range(200):
        pair.cnp(time_us)
    assert pair.gbps_at(200) == 1
    assert pair.gbps_at(1e6) == 400
    assert pair.state["due"] == control.NEVER

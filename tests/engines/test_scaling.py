from dataclasses import replace

import pytest

from zcube.engines.emulated.capacity import Capacity
from zcube.engines.emulated.scaling import choose_scale, connections_needed
from zcube.engines.emulated.tuning import LONG_JOB_S, Tuning, tune
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.errors import InputError
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.routing import Route
from zcube.testbed.model.scale import ScaleSettings
from zcube.testbed.model.workload import Transfer

MACHINE = Capacity("userspace", lone_frames_per_s=2500, total_hops_per_s=50_000, ports=128, polls_ports=True)


@pytest.fixture(scope="module")
def predicted_jobs():
    return [(job, simulate(job)) for job in make_jobs(load_scenario("kv-burst"))["all"].values()]


def test_the_busiest_moment_of_every_fabric_fits_the_machine(predicted_jobs):
    scale = choose_scale(predicted_jobs, ScaleSettings(), MACHINE)
    peak_hops_per_s = max(prediction.peak_load_bps for _, prediction in predicted_jobs) / scale.rate / 8 / 8948
    assert 0.2 < peak_hops_per_s / MACHINE.total_hops_per_s < 0.4


def test_a_slower_machine_sends_the_same_bytes_over_a_longer_time(predicted_jobs):
    slow = replace(MACHINE, lone_frames_per_s=250, total_hops_per_s=5000)
    usual, slowed = (choose_scale(predicted_jobs, ScaleSettings(), machine) for machine in (MACHINE, slow))
    assert slowed.rate == pytest.approx(10 * usual.rate, rel=0.05)
    assert slowed.size_factor == pytest.approx(usual.size_factor, rel=0.02)


def test_forced_values_are_kept_and_need_no_calibration(predicted_jobs):
    assert choose_scale(predicted_jobs, ScaleSettings(rate=12_345), None).rate == 12_345
    assert choose_scale(predicted_jobs, ScaleSettings(stretch=7), MACHINE).stretch == 7
    with pytest.raises(InputError, match="stay under"):
        choose_scale(predicted_jobs, ScaleSettings(rate=1e9), None)


def test_under_pfc_links_leave_the_control_loop_time_however_fast_the_machine():
    fast = replace(MACHINE, lone_frames_per_s=1e9, total_hops_per_s=1e9)
    job = make_jobs(load_scenario("pfc-victim"))["main"]["roft-pfc"]
    scale = choose_scale([(job, simulate(job))], ScaleSettings(stretch=5), fast)
    assert 8 * 27_000 / (400e9 / scale.rate) == pytest.approx(0.01, rel=0.05)


def tuned(scenario="kv-burst", case="all", **settings):
    overrides = {key.replace("__", "."): value for key, value in settings.items()}
    jobs = make_jobs(load_scenario(scenario, overrides))[case].values()
    predicted = [(job, simulate(job)) for job in jobs]
    return tune(predicted, MACHINE), choose_scale(predicted, next(iter(jobs)).scale, MACHINE)


def test_a_collective_keeps_the_wide_margins_however_long_it_runs():
    workload = {"type": "collective", "operation": "all-to-all", "size": "64MB", "queue_pairs": 1}
    tuning, careful = tuned("moe", "all-to-all", workload=workload)
    assert careful.stretch * 64e6 * 8 / 400e9 > LONG_JOB_S  # and no NIC could send it sooner
    assert tuning == Tuning(careful)


@pytest.mark.parametrize(("forced", "times"), [({}, 2), ({"rate": 9000}, 1), ({"stretch": 3}, 1)])
def test_a_watched_run_sends_the_same_frames_at_half_speed_unless_its_scale_is_forced(predicted_jobs, forced, times):
    unwatched = [(replace(job, scale=ScaleSettings(**forced)), prediction) for job, prediction in predicted_jobs]
    watched = [(replace(job, watched=True), prediction) for job, prediction in unwatched]
    usual = tune(unwatched, MACHINE)
    assert tune(watched, MACHINE) == Tuning(usual.scale.slower(times), usual.framing)


def test_only_a_long_case_gets_narrow_margins_and_it_keeps_its_frames():
    short, careful = tuned(workload__requests=16)
    assert short == Tuning(careful)
    long, careful = tuned()
    assert long.scale.rate == pytest.approx(careful.rate * 0.4 / 0.7, rel=0.1)
    assert long.scale.size_factor == pytest.approx(careful.size_factor, rel=0.02)
    assert long.framing.window_frames == 3
    lossless, careful = tuned(pfc=True)
    assert lossless == Tuning(careful)


def test_a_case_with_few_senders_gets_a_wide_window_and_a_buffer_to_match():
    tuning, _ = tuned(case="rank0")
    job = make_jobs(load_scenario("kv-burst"))["rank0"]["roft"]
    assert tuning.framing.window_frames == 7
    assert tuning.link_model(job).buffer_bytes == pytest.approx(2 * job.buffer_bytes, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "mtu"),
    [
        ({"scale": {"rate": 1000, "stretch": 10}}, 65_000),
        ({"scale": {"rate": 1000, "stretch": 0.5}}, 21_000),  # a typical queue pair has 2.6 MB
        ({"scale": {"rate": 1000, "stretch": 0.2}}, 9000),
        ({"scale": {"rate": 100_000, "stretch": 1000}}, 9000),  # slow links
        ({"scale": {"rate": 1000, "stretch": 10}, "buffer": "1MB"}, 9000),
        ({"scale": {"rate": 1000, "stretch": 10}, "pfc": True}, 9000),
    ],
)
def test_frames_are_large_only_where_that_changes_nothing_else(settings, mtu):
    assert tuned(**settings)[0].framing.mtu == mtu


def test_connections_are_reused_unless_transfers_overlap():
    a, b = Route((0, 3)), Route((2, 5))
    outcomes = [
        Outcome(
            Transfer(0, 0, 1, 1), start_s, True, legs=[Leg(route, 1, start_s, 1, end_s=start_s + 1) for route in routes]
        )
        for start_s, routes in [(0, (a, b)), (0.5, (a, a)), (9, (a, b))]
    ]
    assert connections_needed(outcomes) == {a: 3, b: 1}

from collections import Counter
from itertools import pairwise

import pytest

from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fluid.simulation import simulate


def outcomes_of(spec, senders="all", **settings):
    settings = {
        f"workload.{key}" if key not in ("cluster", "events") else key: value for key, value in settings.items()
    }
    scenario = load_scenario("kv-burst", {"fabrics": {"f": spec}, "workload.senders": senders} | settings)
    return simulate(make_jobs(scenario)[senders]["f"]).outcomes


@pytest.mark.parametrize(
    ("gpus", "spec", "at_most"),
    [
        (32, "zcube,per_switch=8,scheduler=path-aware", 1.03),
        (1024, "zcube,per_switch=64,scheduler=path-aware", 1.03),
        (1024, "zcube,per_switch=32,scheduler=path-aware", 1.07),
        (32, "roft,per_leaf=4,scheduler=rail-aware", 1.0001),
    ],
)
def test_a_scheduler_that_knows_the_fabric_removes_nearly_all_avoidable_delay(gpus, spec, at_most):
    outcomes = outcomes_of(spec, cluster={"gpus": gpus}, requests=1024, lengths=1000, load=0.05, decode_slots=1)
    alone_s = 8 * outcomes[0].transfer.size_bytes / 400e9
    assert sum(outcome.completion_s for outcome in outcomes) / 1024 / alone_s < at_most
    assert {outcome.waited_s for outcome in outcomes} == {0}


@pytest.mark.parametrize("scheduler", ["random", "path-aware", "rail-aware"])
@pytest.mark.parametrize("senders", ["all", "rank-to-rank"])
def test_no_decode_gpu_holds_more_than_it_has_room_for_and_requests_wait_in_order(scheduler, senders):
    outcomes = outcomes_of(f"zcube,scheduler={scheduler}", senders, requests=96, decode_slots=2, decode_s=2)
    steps = [(outcome.start_s, 1, outcome.transfer.dst) for outcome in outcomes]
    steps += [(outcome.start_s + outcome.completion_s + 2 - 1e-9, -1, outcome.transfer.dst) for outcome in outcomes]
    held, most_held = Counter(), 0
    for _, step, gpu in sorted(steps):
        held[gpu] += step
        most_held = max(most_held, held[gpu])
    assert most_held == 2
    assert set(held) == set(range(16, 32))
    assert sorted(outcome.transfer.id for outcome in outcomes) == list(range(len(outcomes)))
    assert all(a.start_s - a.waited_s <= b.start_s - b.waited_s + 1e-9 for a, b in pairwise(outcomes))
    assert outcomes[-1].waited_s > 1


def test_the_senders_leaf_is_preferred_only_while_it_has_room():
    outcomes = outcomes_of("roft,scheduler=rail-aware", "rank0", requests=16, decode_slots=1, decode_s=100)
    receivers = [outcome.transfer.dst for outcome in outcomes]
    assert sorted(receivers[:2]) == [16, 24]
    assert sorted(receivers) == list(range(16, 32))


def test_a_decode_gpu_that_is_cut_off_gets_nothing():
    outcomes = outcomes_of("roft,scheduler=rail-aware", decode_slots=1, events=[{"at_s": 0, "down": "g16"}])
    assert {outcome.transfer.dst for outcome in outcomes if outcome.completion_s} == set(range(17, 32))
    assert not any(outcome.cut_off for outcome in outcomes)

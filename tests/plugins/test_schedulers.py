"""A plug-in's scheduler sees what the built-in ones do."""

import pytest

import zcube
from tests.plugins.files import plugin

COPIES = """
@zcube.scheduler("my-path-aware", lowest_cost=0)
def paths(candidate):
    return candidate.crowding - 1

@zcube.scheduler("my-rail-aware", lowest_cost=0)
def rails(candidate):
    return 3 * candidate.caches_incoming + (0 if candidate.same_leaf else 1 if candidate.same_rail else 2)
"""
WORKLOADS = {
    "kv-burst": {"type": "kv-burst", "senders": "all", "requests": 40, "arrivals": "synchronised", "decode_slots": 2},
    "serving": {"type": "serving", "requests": 20, "lengths": 2000, "output_lengths": 5, "clients": 10},
}


def receivers(folder, workload, schedulers, text):
    fabrics = {name: {"type": "zcube", "scheduler": name} for name in schedulers}
    scenario = {"engine": "fluid", "fabrics": fabrics, "workload": WORKLOADS[workload]}
    zcube.run(scenario, out=folder / "out", plugins=plugin(folder, text))
    return zcube.load(folder / "out").transfers.groupby("fabric")["dst"].agg(list)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_built_in_ones_can_be_written_as_plugins(tmp_path, workload):
    names = ["random", "path-aware", "my-path-aware", "rail-aware", "my-rail-aware"]
    chosen = receivers(tmp_path, workload, names, COPIES)
    assert chosen["my-path-aware"] == chosen["path-aware"]
    assert chosen["my-rail-aware"] == chosen["rail-aware"] != chosen["random"]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_costs_may_be_negative_and_room_is_respected(tmp_path, workload):
    chosen = receivers(tmp_path, workload, ["top"], "zcube.scheduler('top')(lambda candidate: -candidate.dst)")["top"]
    assert chosen.count("g31") >= 2
    assert workload == "serving" or len(set(chosen)) > 4


def test_its_state_does_not_pass_from_one_fabric_to_the_next(tmp_path):
    text = """
    import itertools
    calls = itertools.count()
    for name in "ab":
        zcube.scheduler(name)(lambda candidate: next(calls) * 7 % 11)
    """
    chosen = receivers(tmp_path, "kv-burst", "ab", text)
    assert chosen["a"] == chosen["b"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return candidate.load", r"the scheduler bad raised AttributeError at line 4.*\(mine.py:4: return candidate"),
        ("pass", "the scheduler bad: it returned None; return the candidate's cost"),
        ("return float('nan')", "it returned nan"),
    ],
)
def test_a_mistake_is_named(tmp_path, body, message):
    with pytest.raises(zcube.InputError, match=message):
        receivers(tmp_path, "kv-burst", ["bad"], f"@zcube.scheduler('bad')\ndef bad(candidate):\n    {body}")

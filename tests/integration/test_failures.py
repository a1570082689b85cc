"""Links and switches that fail under real traffic."""

import subprocess

import pytest

import zcube
from tests.helpers import flows_scenario, read_csv
from tests.integration.test_forwarding import ENGINES, SMALL, small_emulator
from zcube.testbed.emulation import cables
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.model.events import cables_named
from zcube.traffic.sockets.probe import trace

pytestmark = pytest.mark.integration


def trace_through_failures(caller, engine, label, failures):
    intact, emulator = small_emulator(engine, label)
    down, seen = frozenset(), []
    for names in failures:
        before, down = down, frozenset().union(*(cables_named(emulator.fabric, name) for name in names))
        cables.set_down(emulator, before, down)
        routes = [route for dst in (1, 2, 5) for route in intact.without(down).candidates(0, dst)]
        seen.append((routes, [trace(emulator, route, timeout_s=5) for route in routes]))
    return seen


@pytest.mark.parametrize("engine", ["ovs", "linux"])
@pytest.mark.parametrize(
    ("label", "failures"),
    [("zcube", [["leaf1"], ["leaf1", "g5-eth0"], ["leaf2-leaf3"], []]), ("roft", [["spine1", "g2-eth1"], []])],
)
def test_probes_go_round_each_failure_and_come_back_after_the_repair(engine, label, failures):
    for routes, traces in Sandbox().run(trace_through_failures, engine, label, failures):
        assert len(routes) >= 3
        assert traces == [(route.ports, True) for route in routes]


@pytest.mark.parametrize("engine", ENGINES)
def test_transfers_survive_a_leaf_on_the_models_paths_or_are_cut_off(tmp_path, engine):
    rows = ["0,g0,g2,40GB", "0,g4,g7,40GB", "0,g1,g3,1GB", "0.5,g2,g5,1GB", "0.5,g0,g4,1GB"]
    scenario = flows_scenario(tmp_path, rows, SMALL + "events: [{at_s: 0.4, down: leaf1}]")
    summary = zcube.run(scenario, engine=engine, out=tmp_path / "out")
    zcube.run(scenario, engine="fluid", out=tmp_path / "model")
    for label, cut_off in (("zcube", []), ("roft", ["g0", "g2"])):
        metrics = summary["fabrics"][label]["cases"]["main"]
        (event,) = metrics["events"]
        assert event["cut_off_gpus"] == cut_off
        assert metrics["failure"] is None
        assert metrics["retransmissions"] == 0
        assert event["recovery_s"] > 0
        assert metrics["fidelity"]["evidence"]["frames_lost"] == 0
        emulated, modelled = (
            [
                (row["ports"], row["interruptions"], row["cut_off"], bool(row["completion_s"]))
                for row in read_csv(tmp_path / folder / label / "transfers.csv")
            ]
            for folder in ("out", "model")
        )
        assert emulated == modelled
    assert [fabric["completed"] for fabric in summary["fabrics"].values()] == [5, 2]


def test_a_transfer_waits_for_a_repair_and_a_slow_link_is_really_slow(tmp_path):
    events = """events:
  - {at_s: 0, slow: g3, rate: 20G}
  - {at_s: 0.02, down: g0}
  - {at_s: 0.02, restart: controller}
  - {at_s: 0.1, up: g0}
  - {at_s: 30, up: g3}
"""
    scenario = flows_scenario(tmp_path, ["0,g0,g5,10GB", "0.001,g3,g6,4GB", "0.002,g4,g7,10GB"], SMALL + events)
    metrics = zcube.run(scenario, out=tmp_path / "out", fabrics=["zcube"])["fabrics"]["zcube"]["cases"]["main"]
    stranded, slowed, spared = read_csv(tmp_path / "out/zcube/transfers.csv")
    assert metrics["completed"] == 3
    assert stranded["interruptions"] == "1"
    assert spared["interruptions"] == "0"
    assert float(slowed["completion_s"]) > 0.7  # a shaper can be late, but never early
    assert all(event["recovery_s"] is not None for event in metrics["events"])


def shapers_before_and_after(caller):
    _, emulator = small_emulator("linux", "zcube")

    def shaper():
        with emulator.inside(0):
            return subprocess.run(["tc", "class", "show", "dev", "g0-eth0"], capture_output=True, text=True).stdout

    seen = [shaper()]
    for rate_bps in (20e9, 200e9):
        cables.set_rate(emulator, emulator.fabric.ports_of[0][0], rate_bps)
        seen.append(shaper())
    return [text.split(" burst")[0] for text in seen]


def test_a_link_can_be_slowed_and_restored_to_its_rate():
    before, slow, after = Sandbox().run(shapers_before_and_after)
    assert slow == before.replace("10073Kbit", "1007Kbit")
    assert after == before
    assert slow != before


def test_a_link_too_slow_to_time_is_refused(tmp_path):
    with pytest.raises(zcube.InputError, match="cannot be timed below 4 Gb/s"):
        zcube.run("incast", out=tmp_path / "out", settings={"events": "[{at_s: 0, slow: g0, rate: 1M}]"})


def restart_after_changing_rules(caller):
    _, emulator = small_emulator("ovs", "zcube")

    def ofctl(*words):
        command = ["ovs-ofctl", "-O", "OpenFlow13", "--no-stats", *words]
        return sorted(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines())

    def tables():
        return [ofctl("dump-flows", switch.name) for switch in emulator.fabric.switches]

    intact, down = tables(), cables_named(emulator.fabric, "g0-eth0")
    cables.set_down(emulator, frozenset(), down)
    broken = tables()
    ofctl("del-flows", "leaf2")
    ofctl("add-flow", "leaf3", "priority=999,actions=drop")
    emulator.control.restart()
    emulator.control.settle(down)
    restored = tables()
    emulator.control.restart()
    cables.set_down(emulator, down, frozenset())  # while no controller is listening
    return intact, broken, restored, tables()


def test_a_restarted_controller_restores_the_rules_whatever_changed_while_it_was_down():
    intact, broken, restored, repaired = Sandbox().run(restart_after_changing_rules)
    assert intact != broken
    assert restored == broken
    assert repaired == intact


@pytest.mark.parametrize(("engine", "policy"), [("ovs", "spray"), ("linux", "adaptive"), ("ovs", None)])
def test_each_kind_of_policy_sends_its_bytes_where_the_model_does(tmp_path, engine, policy):
    scenario = flows_scenario(tmp_path, [f"0,g{src},g{src + 4},8GB" for src in range(4)], SMALL)
    policy = policy or (lambda request: request.paths[-2:])
    for name in (engine, "fluid"):
        zcube.run(scenario, engine=name, out=tmp_path / name, policy=policy)
    for label in ("zcube", "roft"):
        counted, modelled = (
            [(row["port"], row["bytes"]) for row in read_csv(tmp_path / name / label / "ports.csv")]
            for name in (engine, "fluid")
        )
        assert counted == modelled

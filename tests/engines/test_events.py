"""Failures and the options of a run, on the fluid engine."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zcube
from tests.helpers import flows_scenario, read_csv, zcube_command
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fluid.simulation import simulate


def run(tmp_path, rows, events, fabric="zcube", **more):
    scenario = flows_scenario(tmp_path, rows, f"fabrics: {{f: '{fabric}'}}\nevents: {events}")
    summary = zcube.run(scenario, engine="fluid", out=tmp_path / "out", settings=more)
    return summary["fabrics"]["f"]["cases"]["main"], read_csv(tmp_path / "out/f/transfers.csv")


@pytest.mark.parametrize(
    ("events", "completion_s", "hit"),
    [
        ("[{at_s: 0.1, down: leaf1}]", 0.3, [1]),
        ("[{at_s: 0.1, down: g0-eth1}]", 0.3, [1]),
        ("[{at_s: 0.1, down: leaf6-leaf1}]", 0.3, [1]),
        ("[{at_s: 0.1, down: leaf7}]", 0.2, [0]),
        ("[{at_s: 0.1, slow: g0, rate: 100G}]", 0.3, [1]),
        ("[{at_s: 0.1, slow: g0, rate: 100G}, {at_s: 0.2, up: g0}]", 0.25, [1, 0]),
        ("[{at_s: 0.1, down: g21}, {at_s: 0.5, up: g21}]", 0.6, [1, 0]),
        ("[{at_s: 0, down: g0}, {at_s: 0, down: g0-eth0}, {at_s: 1, up: g0}]", 1.4, [0, 0]),
        ("[{at_s: 0.1, restart: controller}, {at_s: 9, down: leaf1}]", 0.2, [0]),
        ("[{at_s: 0, slow: g0-eth0, rate: 100G}, {at_s: 0, down: leaf1}, {at_s: 0, up: leaf1}]", 0.4, [0]),
    ],
)
def test_a_transfer_keeps_what_it_has_sent_and_continues_on_what_still_works(tmp_path, events, completion_s, hit):
    metrics, (row,) = run(tmp_path, ["0,g0,g21,10GB"], events)
    assert float(row["completion_s"]) == pytest.approx(completion_s)
    assert [event["transfers_hit"] for event in metrics["events"]] == hit


def test_leaf_failure_halves_a_zcubes_rate_and_cuts_a_fat_trees_gpus_off(tmp_path):
    done = zcube_command("run", "leaf-failure", "--engine", "fluid", "--out", tmp_path)
    assert done.returncode == 0
    for shown in (done.stdout, (tmp_path / "report.html").read_text()):
        assert "Only zcube finished every transfer" in shown
        assert "g0, g8, g16 and g24 cut off" in shown
    times = {
        label: [row["completion_s"] for row in read_csv(tmp_path / label / "transfers.csv") if row["src"] == "g0"]
        for label in ("zcube", "roft")
    }
    assert list(map(float, times["zcube"])) == pytest.approx([0.2, 0.2, 0.3, 0.4, 0.4, 0.4])
    assert times["roft"][2:] == [""] * 4


def test_a_slow_link_is_found_among_the_hottest(tmp_path):
    metrics, _ = run(tmp_path, ["0,g0,g21,10GB"], "[{at_s: 0.1, slow: leaf1-leaf6, rate: 50G}]")
    assert [(link["from"], link["to"], link["overloaded_s"]) for link in metrics["hot_links"]] == [
        ("leaf1", "leaf6", pytest.approx(0.4))
    ]


@settings(max_examples=40)
@given(
    st.sampled_from(["zcube,per_switch=4", "roft,per_leaf=2,nic_ports=2"]),
    st.sampled_from(["ecmp", "spray", "adaptive"]),
    st.lists(
        st.tuples(
            st.sampled_from(["leaf1", "leaf2", "leaf3", "g0-eth0", "g9-eth1", "g1"]), st.floats(0, 1), st.booleans()
        ),
        max_size=4,
        unique_by=lambda failure: failure[0],
    ),
)
def test_every_byte_is_delivered_once_or_the_transfer_is_cut_off(spec, policy, failures):
    events = [{"at_s": at_s, "down": name} for name, at_s, _ in failures]
    events += [{"at_s": at_s + 0.15, "up": name} for name, at_s, repaired in failures if repaired]
    overrides = {"cluster.gpus": 16, "fabrics": {"f": spec}, "policy": policy, "events": events}
    overrides |= {"workload.senders": "all", "workload.requests": 24, "workload.decode_slots": 1}
    outcomes = simulate(make_jobs(load_scenario("kv-burst", overrides))["all"]["f"]).outcomes
    assert len(outcomes) == 24
    for outcome in outcomes:
        assert outcome.cut_off == (outcome.completion_s is None)
        assert not outcome.cut_off or not all(repaired for *_, repaired in failures)
        if not outcome.cut_off:
            assert sum(leg.size_bytes for leg in outcome.legs) == pytest.approx(outcome.transfer.size_bytes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"events": "[{at_s: 1, down: leaf1-leaf3}]"}, "fabrics.zcube: the event at 1 s: there is no link between"),
        (
            {"events": "[{at_s: 1, down: spine1}]"},
            "no GPU or switch 'spine1'; this fabric has g0 to g31, leaf1 to leaf8",
        ),
        ({"events": "[{at_s: 1, down: g0-eth1}]"}, "fabrics.roft: .* no port 'g0-eth1'"),
        ({"events": "[{at_s: 1, up: leaf1}]"}, "no earlier event left leaf1 down or slow"),
        (
            {"events": "[{at_s: 0, down: leaf1-g0}, {at_s: 0, slow: g0-eth1, rate: 9G}, {at_s: 1, up: g0}]"},
            "one of these: leaf1-g0 down, g0-eth1 slowed to 9 Gb/s",
        ),
        ({"events": "[{at_s: 1, slow: g0}]"}, "slow and rate go together"),
        ({"events": "[{at_s: 1, slow: g0, rate: 1T}]"}, "give a lower rate"),
        ({"events": "[{at_s: 1, down: g0, up: g1}]"}, "exactly one of"),
        ({"events": "[{at_s: -1, down: g0}]"}, "at_s"),
        ({"events": "[{at_s: 1, dwon: g0}]"}, "did you mean 'down'"),
        ({"events": "leaf1"}, "expected a list"),
        ({"events": "[{at_s: 1, down: leaf1}]", "workload.background.streams": 16}, "cuts the background stream"),
        ({"pfc": "true", "buffer": "500kB"}, "cannot hold xoff \\+ headroom .* set buffer=1584000"),
        ({"pfc": "true", "thresholds.xon": "60kB"}, "must be below xoff"),
        ({"pfc": "true", "thresholds.headroom": "1kB"}, "less than one frame"),
        ({"congestion_control": "dctcp", "buffer": "40kB"}, "full before it marks"),
        ({"congestion_control": "timely"}, "'window', 'dctcp', 'dcqcn' or 'none'"),
        ({"fabrics.zcube.pcf": "true"}, "did you mean 'pfc'"),
        ({"scheduler": "path-aware"}, "this workload names them"),
    ],
)
def test_what_could_not_work_is_refused_before_anything_is_built(tmp_path, settings, message):
    with pytest.raises(zcube.InputError, match=message):
        zcube.run("incast", out=tmp_path / "out", settings=settings)
    assert not (tmp_path / "out").exists()


def test_the_wait_for_a_decode_gpu_counts_in_the_comparison(tmp_path):
    settings = {"workload.senders": "all", "workload.decode_slots": 1, "workload.requests": 64}
    settings["fabrics.roft.events"] = [{"at_s": 0, "down": f"g{gpu}"} for gpu in range(16, 28)]
    summary = zcube.run("kv-burst", engine="fluid", out=tmp_path, fabrics=["zcube", "roft"], settings=settings)
    assert summary["fabrics"]["roft"]["completion_s"]["mean"] < summary["fabrics"]["zcube"]["completion_s"]["mean"]
    assert summary["cases"]["all"]["winners"] == ["zcube"]
    assert "counts the wait" in summary["cases"]["all"]["finding"]


def test_fluid_says_that_it_does_not_model_pfc(tmp_path):
    done = zcube_command("run", "pfc-victim", "--engine", "fluid", "--out", tmp_path)
    for shown in (done.stdout, (tmp_path / "report.html").read_text()):
        assert "does not model PFC" in shown


def test_a_cycle_of_buffers_is_announced_and_recorded(tmp_path):
    events = "events=[{at_s: 2, down: leaf1}, {at_s: 3, down: leaf2}]"
    arguments = ["--engine=fluid", "--fabric=zcube", "--set=pfc=true", "--set", events, "--out", tmp_path]
    done = zcube_command("run", "incast", *arguments)
    for shown in (done.stderr, (tmp_path / "report.html").read_text()):
        assert "zcube could deadlock under PFC from 3 s on" in shown


@pytest.mark.parametrize("name", ["pfc-victim", "transports", "placement", "leaf-failure"])
def test_options_survive_in_the_resolved_scenario(tmp_path, name):
    first = zcube.run(name, engine="fluid", out=tmp_path / "a", settings={"thresholds.xoff": "70kB"})
    assert zcube.run(tmp_path / "a/scenario.yaml", out=tmp_path / "b")["fabrics"] == first["fabrics"]

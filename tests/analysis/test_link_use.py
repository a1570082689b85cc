"""Each link's use over time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from tests.helpers import flows_scenario
from zcube.testbed.model.link_use import MOST_INTERVALS, LinkUseCounter


def load_at(results, port, time_s):
    return results.link_use.query("port == @port and start_s <= @time_s < end_s")["load"].item()


@pytest.mark.parametrize("engine", ["fluid", "roce"])
def test_a_link_is_seen_shared_then_alone_then_idle(tmp_path, engine):
    rows = ["0,g0,g16,1GB", "0,g8,g16,2GB", "0.1,g8,g24,1GB"]
    scenario = flows_scenario(tmp_path, rows, "fabrics: {f: scale-out}\ncongestion_control: none")
    zcube.run(scenario, engine=engine, out=tmp_path / "out")
    results = zcube.load(tmp_path / "out")
    found = [load_at(results, "g8-eth0", time_s) for time_s in (0.02, 0.05, 0.08, 0.11)]
    assert found == pytest.approx([0.5, 1, 0, 1], abs=0.03)
    assert "Link use over time" in (tmp_path / "out/report.html").read_text()


EXPERTS = {
    "type": "serving",
    "model": "deepseek-v3",
    "requests": 4,
    "lengths": 500,
    "output_lengths": 9,
    "decode": {"ep": 16},
}


@pytest.mark.parametrize(
    "more",
    [
        {"workload": {"type": "random-flows", "flows": 300}},
        {"workload": {"type": "kv-burst", "requests": 30}, "events": [{"at_s": 0.5, "down": "leaf1"}]},
        {"workload": {"type": "kv-burst", "requests": 30, "background": {"streams": 2}}},
        {"workload": {"type": "permutation", "size": "50MB"}, "engine": "roce"},
        {"workload": EXPERTS | {"priority": "experts"}},
    ],
)
def test_it_adds_up_to_each_ports_bytes(tmp_path, more):
    zcube.run({"engine": "fluid", "fabrics": {"z": "zcube"}} | more, out=tmp_path / "out")
    results = zcube.load(tmp_path / "out")
    use, ports = results.link_use, results.ports.set_index("port")
    busy_s = (use["load"] * (use["end_s"] - use["start_s"])).groupby(use["port"]).sum().reindex(ports.index).fillna(0)
    expected_s = 8 * ports["bytes"] / ports["rate_bps"]
    assert list(busy_s) == pytest.approx(list(expected_s), abs=0.0006 * use["end_s"].max())
    assert use["load"].max() <= 1.02


@given(st.lists(st.tuples(st.floats(1e-9, 1e3), st.floats(0, 1)), min_size=1, max_size=30))
def test_the_counter_keeps_even_intervals_on_the_line_between_its_readings(stretches):
    times_s = np.cumsum([0, *(length_s for length_s, _ in stretches)])
    totals = np.cumsum([0, *(length_s * rate for length_s, rate in stretches)])
    counter = LinkUseCounter(ports=1)
    for time_s, total in zip(times_s, totals, strict=True):
        counter.add(time_s, np.array([total]))
    found = counter.result()
    assert MOST_INTERVALS // 2 <= len(found.times_s) - 1 <= MOST_INTERVALS + 1
    assert found.times_s[-1] == times_s[-1]
    assert found.sent_bytes[:, 0] == pytest.approx(np.interp(found.times_s, times_s, totals), abs=1e-9)

"""Flows from a size distribution, the three patterns, and slowdowns."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.statistics.slowdown import flow_slowdown

CDF = "0 0\n1000 50\n21000 90\n1021000 100\n"
CDF_MEAN = 0.5 * 500 + 0.4 * 11_000 + 0.1 * 521_000


def scenario(workload, gpus=32, per_server=8):
    cluster = {"gpus": gpus, "gpus_per_server": per_server}
    return {"engine": "fluid", "cluster": cluster, "fabrics": {"z": "scale-out"}, "workload": workload}


def starts(workload, seed=1, **cluster):
    return make_jobs(load_scenario(scenario(workload, **cluster), seed=seed))["main"]["z"].workloads[0].workload.starts


def saved(folder, text):
    (folder / "sizes.txt").write_text(text)
    return folder / "sizes.txt"


@pytest.mark.parametrize(
    "text",
    [
        CDF,
        "0\t0\n1000\t0.5\n21000\t0.9\n1.021e6\t1\n",
        "0,0\n1000,0.5\n21000,0.9\n1021000,1",
        "0, 0\n1000, 0.5\n21000, 0.9\n1021000, 1\n\n",
        "0;0\n1000;0,5\n21000;0,9\n1021000;1\n",
        "# web\nsize cdf\n" + CDF,
        f"{CDF_MEAN}\n{CDF}",
        "Our sizes\nNote,CDF,Flow size\n,0%,0\n,50%,1 kB\n,90%,21 kB\nrare,100%,1021 kB\n",
    ],
)
def test_one_distribution_reads_alike_in_every_spelling(tmp_path, text):
    found = zcube.inspect(saved(tmp_path, text))
    assert found["kind"] == "sizes"
    assert found["bytes"] == {
        "min": 1,
        "mean": pytest.approx(CDF_MEAN),
        "p50": 1000,
        "p90": 21000,
        "p99": 921_000,
        "max": 1_021_000,
    }


def test_three_columns_count_packets_as_in_pfabric(tmp_path):
    file = saved(tmp_path, "6 1 0\n6 1 0.5\n10 1 1\n")
    assert zcube.inspect(file)["bytes"]["mean"] == 7 * 1460
    assert "packets of 1,460 bytes" in zcube.inspect(file)["remarks"][0]
    sizes = [flow.size_bytes for _, flow in starts({"type": "permutation", "cdf": file, "cdf_unit": 100})]
    assert min(sizes) == 600


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0\n1000 50\n21000 90\n", "last share is 90"),
        ("100 0.5\n200 0.3\n300 0.2\n", "rising order"),
        ("200 0.5\n100 1\n", "rising order"),
        ("0 0\n1000 half\n2000 1\n", "line 2"),
        ("0 0\n1000\n2000 1\n", "line 2"),
        ("100,\n1000,0.5\n2000,1\n", "line 1"),
        ("", "no sizes"),
    ],
)
def test_a_damaged_distribution_is_refused(tmp_path, text, message):
    with pytest.raises(zcube.InputError, match=message):
        starts({"type": "random-flows", "cdf": saved(tmp_path, text)})


def test_flows_follow_the_distribution_and_the_load(tmp_path):
    flows = starts({"type": "random-flows", "cdf": saved(tmp_path, CDF), "load": 0.6, "flows": 50_000})
    times_s, sizes = np.array([(start_s, flow.size_bytes) for start_s, flow in flows]).T
    assert [(sizes <= size).mean() for size in (500, 1000, 21_000, 521_000)] == pytest.approx(
        [0.25, 0.5, 0.9, 0.95], abs=0.01
    )
    assert 8 * sizes.sum() / times_s[-1] == pytest.approx(0.6 * 32 * 400e9, rel=0.04)
    assert np.diff(times_s).std() == pytest.approx(np.diff(times_s).mean(), rel=0.03), "gaps are exponential"
    pairs = Counter((flow.src, flow.dst) for _, flow in flows)
    assert set(pairs) == {(a, b) for a in range(32) for b in range(32) if a // 8 != b // 8}


def test_a_table_in_the_scenario_is_the_same_as_its_file_and_survives_being_stored(tmp_path):
    table = {"type": "random-flows", "sizes": {0: 0, "1kB": 0.5, "21kB": 0.9, 1_021_000: 1}, "duration_s": 1e-5}
    assert starts(table) == starts(table | {"sizes": None, "cdf": saved(tmp_path, CDF)})
    assert 0.9e-5 < starts(table)[-1][0] <= 1e-5
    zcube.run(scenario(table), out=tmp_path / "out")
    assert zcube.rerun(tmp_path / "out", out=tmp_path / "again")["same"]


@given(st.integers(1, 4), st.integers(2, 5), st.integers(0, 3), st.integers(0, 99))
def test_a_permutation_has_each_gpu_once_at_each_end_and_stays_in_no_server(per_server, servers, extra, seed):
    gpus = per_server * servers + extra
    flows = [flow for _, flow in starts({"type": "permutation"}, seed, gpus=gpus, per_server=per_server)]
    assert sorted(flow.src for flow in flows) == sorted(flow.dst for flow in flows) == list(range(gpus))
    assert all(flow.src // per_server != flow.dst // per_server for flow in flows)


def test_an_incast_repeats_at_its_load():
    flows = starts(
        {"type": "incast", "senders": 20, "receiver": "g3", "size": "500kB", "rounds": 3, "load": 0.02, "start_s": 1}
    )
    period_s = 20 * 8 * 500e3 / (0.02 * 32 * 400e9)
    assert sorted({start_s for start_s, _ in flows}) == pytest.approx([1, 1 + period_s, 1 + 2 * period_s])
    assert {flow.dst for _, flow in flows} == {3}
    assert len({flow.src for _, flow in flows[:20]} - set(range(8))) == 20


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"type": "incast", "senders": 25}, "other servers have 24"),
        ({"type": "incast", "rounds": 2}, "either period_s or load"),
        ({"type": "incast", "load": 0.1}, "a single round needs neither"),
        ({"type": "all-to-all", "rounds": 10**6, "period_s": 1e-3}, "over the limit"),
        ({"type": "random-flows", "duration_s": 1000}, "over the limit"),
        ({"type": "random-flows", "flows": 5, "duration_s": 1}, "keep one"),
        ({"type": "random-flows", "size": 5, "sizes": "web-search"}, "keep one"),
        ({"type": "random-flows", "sizes": "hadoop.txt"}, "a file goes under `cdf`"),
    ],
)
def test_settings_that_cannot_work_are_refused(workload, message):
    with pytest.raises(zcube.InputError, match=message):
        starts(workload)


def test_all_four_run_beside_each_other_and_each_has_its_own_slowdowns(tmp_path):
    workloads = {kind: {"type": kind} for kind in ("random-flows", "permutation", "incast", "all-to-all")}
    found = zcube.run(scenario(None) | {"workloads": workloads}, out=tmp_path / "out")["fabrics"]["z"]["workloads"]
    assert [found[kind]["flow_slowdown"]["flows"] for kind in workloads] == [2000, 32, 8, 32 * 24]
    assert (tmp_path / "out/report.html").read_text().count("Slowdown by flow size") == 1


@pytest.mark.parametrize("engine", ["fluid", "roce"])
def test_a_flow_that_is_alone_has_a_slowdown_of_one_on_any_fabric(tmp_path, engine):
    workload = {"type": "incast", "senders": 1, "rounds": 40, "period_s": 0.01, "sizes": {1: 0, 3000: 0.5, "1MB": 1}}
    zcube.run({"fabrics": {"z": "zcube", "r": "roft"}, "workload": workload}, engine=engine, out=tmp_path / "out")
    transfers = zcube.load(tmp_path / "out").transfers
    assert list(transfers["completion_s"]) == pytest.approx(list(transfers["alone_s"]), rel=0.02)


def test_an_incast_of_eight_is_eight_times_slower_than_alone(tmp_path):
    found = zcube.run(scenario({"type": "incast"}), out=tmp_path / "out")["fabrics"]["z"]
    assert found["flow_slowdown"]["p50"] == pytest.approx(8)
    assert found["slowdown"] == pytest.approx(1), "against the ideal, which shares the NIC too"


def test_groups_split_by_size_and_what_never_ended_is_slowest():
    sizes = np.array([10.0] * 150 + list(range(100, 250)))
    found = flow_slowdown(sizes, np.array([1.0] * 150 + [2.0] * 148 + [np.inf] * 2))
    assert [(group.flows, group.min_bytes, group.max_bytes) for group in found.by_size] == [
        (150, 10, 10),
        (50, 100, 149),
        (100, 150, 249),
    ]
    assert (found.by_size[-1].p95, found.by_size[-1].p99) == (2, None)


def test_inspect_says_why_pairs_of_numbers_are_no_distribution(tmp_path):
    with pytest.raises(zcube.InputError, match="rising order"):
        zcube.inspect(saved(tmp_path, "100 0.5\n200 0.3\n300 0.2\n"))


def test_a_workloads_key_without_its_prefix_is_pointed_out():
    with pytest.raises(zcube.InputError, match=r"did you mean 'workload\.load'"):
        load_scenario("web-search", {"load": 0.2})

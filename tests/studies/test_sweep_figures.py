"""A sweep's ratios, warnings and figures."""

from xml.etree import ElementTree

import numpy as np
import pytest

import zcube
from tests.helpers import zcube_in_process
from tests.plugins.files import plugin
from zcube.reports.quantities import quantity, setting_axis

INCAST = {"engine": "fluid", "fabrics": {"fast": "zcube", "slow": "zcube,nic=100G"}, "workload": {"type": "incast"}}


def sweep(folder, vary, **options):
    return zcube.sweep(INCAST, vary, out=folder / "out", **{"seeds": 2, "metrics": "completion_mean_s"} | options)


def texts(file):
    return {text.text for text in ElementTree.parse(file).findall(".//{*}text")}


def test_figures_have_units_ratios_and_a_heat_map_and_go_when_they_are_stale(tmp_path):
    found = sweep(tmp_path, {"workload.size": ["1MB", "10MB", "100MB"], "workload.senders": [2, 4]})
    assert [dot["completion_mean_s"]["mean"] for dot in found["ratios"]] == pytest.approx([4] * 6)
    figures = tmp_path / "out/figures"
    assert sorted(found["figures"]) == sorted(f"figures/{file.name}" for file in figures.iterdir())
    assert len(found["figures"]) == 8
    assert {"size (MB)", "mean completion time (ms)", "senders = 4"} <= texts(figures / "completion_mean_s.svg")
    assert {"senders", "32", "0.4"} <= texts(figures / "completion_mean_s-heat-map.svg")
    assert b"/Type3" not in (figures / "completion_mean_s.pdf").read_bytes()

    found = sweep(tmp_path, {"workload.senders": [2, 4]}, baseline="workload.senders=2")
    assert [(dot["fabric"], dot["completion_mean_s"]["mean"]) for dot in found["ratios"]] == [("fast", 2), ("slow", 2)]
    assert len(list(figures.iterdir())) == 4


def test_an_unknown_baseline_is_refused_before_anything_runs(tmp_path):
    with pytest.raises(zcube.InputError, match="did you mean 'slow'"):
        sweep(tmp_path, {}, baseline="slwo")
    assert not (tmp_path / "out").exists()


def test_every_runs_warnings_are_on_the_page_with_their_points(tmp_path):
    found = sweep(
        tmp_path, {"events": [None, [{"at_s": 0, "down": "g9"}]]}, settings={"workload.receiver": 9}, fabrics="fast"
    )
    (lost,) = [warning for warning in found["warnings"] if "lost 8 transfers" in warning["text"]]
    assert len(lost["points"]) == 2
    assert lost["points"][1]["folder"] in (tmp_path / "out/sweep.html").read_text()


def test_the_command_takes_a_policy_by_name_or_from_a_file(tmp_path):
    plugin(tmp_path, "def one(request): return request.paths[0]")
    options = "--engine fluid --seeds 1 --jobs 1 --metric slowdown --out out --policy spray --policy zcube=mine.py:one"
    done = zcube_in_process("sweep", "incast", *options.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    fabrics = zcube.load(next((tmp_path / "out/points").iterdir())).summary["fabrics"]
    assert [fabric["policy"] for fabric in fabrics.values()] == ["user:one", "spray", "spray"]
    assert fabrics["zcube"]["slowdown"] == pytest.approx(2)
    with pytest.raises(zcube.InputError, match="--policy would undo policy"):
        sweep(tmp_path, {"policy": ["ecmp", "spray"]}, policy="static")


@pytest.mark.parametrize(
    ("column", "value", "label"),
    [
        ("ttft_p99_s", 12, "P99 TTFT (s)"),
        ("caches.completion_mean_s", 2e-5, "caches: mean completion time (µs)"),
        ("peak_queue_bytes", 3e6, "peak queue (MB)"),
        ("bus_bytes_per_s", 4e10, "bus (GB/s)"),
        ("tokens_per_s_per_gpu", 5000, "throughput (tokens/s per GPU)"),
        ("requests_per_s", 5, "requests (1/s)"),
        ("slowdown_p95", 3, "P95 slowdown"),
        ("pauses", 10**6, "PFC pauses"),
    ],
)
def test_a_column_is_named_with_its_unit(column, value, label):
    assert quantity(column, [value]).label == label


@pytest.mark.parametrize(
    ("key", "values", "label", "positions", "logarithmic"),
    [
        ("cluster.nic", "100G,200G,400G,800G", "NIC rate (Gb/s)", [100, 200, 400, 800], True),
        ("workload.load", "0.2,0.4,0.6,0.8", "offered load (share of capacity)", [0.2, 0.4, 0.6, 0.8], False),
        ("cluster.gpus", "32,128,1024", "GPUs", [32, 128, 1024], True),
        ("workload.period_s", "0.001,0.002", "period (ms)", [1, 2], False),
        ("fabrics.df.groups", "2,3,4", "df: groups", [2, 3, 4], False),
        ("policy", "ecmp,spray", "policy", [0, 1], False),
    ],
)
def test_a_setting_stands_at_its_values(key, values, label, positions, logarithmic):
    axis = setting_axis(key, values.split(","))
    assert axis.label == label
    assert list(axis.positions.values()) == pytest.approx(positions)
    assert axis.is_logarithmic == logarithmic


def test_values_and_seeds_may_be_numpy_arrays(tmp_path):
    scenario = {"engine": "fluid", "fabrics": {"z": "zcube"}, "workload": {"type": "incast"}}
    found = zcube.sweep(scenario, {"workload.senders": np.arange(2, 4)}, seeds=np.arange(1), out=tmp_path)
    assert (found["varied"], found["seeds"], found["finished"]) == ({"workload.senders": ["2", "3"]}, [0], 2)

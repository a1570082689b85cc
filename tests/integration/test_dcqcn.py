"""DCQCN over paced sockets, with marks from real queues."""

import pytest

import zcube
from tests.helpers import flows_scenario, read_csv

pytestmark = pytest.mark.integration

ONE_LEAF = """
cluster: {gpus: 4, gpus_per_server: 1}
fabrics: {f: 'roft,per_leaf=4'}
congestion_control: dcqcn
"""
INCAST = [f"0,g{src},g0,5MB" for src in (1, 2, 3)]


def run(folder, engine, rows=INCAST, **settings):
    settings = {"workload.queue_pairs": 1} | settings
    summary = zcube.run(flows_scenario(folder, rows, ONE_LEAF), engine=engine, out=folder / "out", settings=settings)
    return summary["fabrics"]["f"], {row["peer"]: row for row in read_csv(folder / "out/f/ports.csv")}


@pytest.mark.parametrize(
    "engine", [pytest.param("ovs", marks=pytest.mark.core_full), pytest.param("linux", marks=pytest.mark.slow)]
)
def test_marks_at_the_last_hop_slow_the_senders_at_true_scale(tmp_path, engine):
    fabric, ports = run(tmp_path, engine, scale={"rate": 20_000}, roce={"increase_timer_us": 50})
    assert (fabric["completed"], fabric["drops"], fabric["retransmissions"], fabric["pause_frames"]) == (3, 0, 0, 0)
    assert fabric["real_queue_depths"]
    assert int(ports["g0"]["emulated_bytes"]) == pytest.approx(15e6, rel=0.001)
    assert int(ports["g0"]["ecn_marks"]) == fabric["ecn_marks"] > 0
    assert 150_000 < fabric["peak_queue_bytes"] < 5e6  # without control it would reach 10 MB
    allowed_bps = [int(row["allowed_bps"]) for row in read_csv(tmp_path / "out/f/rates.csv") if row["allowed_bps"]]
    assert min(allowed_bps) < 400e9 / 3


def test_if_marks_come_too_late_the_dynamic_threshold_pauses(tmp_path):
    fabric, _ = run(tmp_path, "linux", scale={"rate": 10_000}, roce={"buffer": "12MB", "kmin": "9MB", "kmax": "9MB"})
    assert (fabric["completed"], fabric["drops"], fabric["cnps"]) == (3, 0, 0)
    assert fabric["pause_frames"] > 0
    assert 2e6 < fabric["peak_queue_bytes"] < 6e6


def test_a_late_loop_degrades_the_run_and_shrunken_transfers_get_a_warning(tmp_path):
    fabric, _ = run(tmp_path, "linux", [f"0,g{src},g0,1GB" for src in (1, 2)], scale={"rate": 20, "stretch": 1})
    assert "DCQCN's control loop ran late" in " ".join(fabric["fidelity"]["reasons"])
    assert not fabric["real_queue_depths"]
    assert "did not run at true scale" in (tmp_path / "out/report.html").read_text()

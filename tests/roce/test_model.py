"""Each mechanism of the model, in a case small enough to work out."""

from statistics import fmean

import pytest

from tests.roce.runs import TWO_LEAVES, by_port, incast, job_of, pause_count, run, times_s
from zcube.engines.engine import record_run
from zcube.engines.registry import ENGINES
from zcube.testbed.roce import pause_log

BOTH_WAYS = pytest.mark.parametrize(
    "way", [{"roce__exact": True}, {"roce__shortcut_above": 0}], ids=["packets", "steps"]
)
PFC_ALONE = {"congestion_control": "none", "roce__profile": "hpcc"}


def test_a_lone_transfer_takes_its_packets_times_and_the_delays():
    packet_s = 8 * (4096 + 82) / 400e9
    (time_s,) = times_s(run([f"0.5,g0,g7,{100 * 4096}"], TWO_LEAVES))
    assert time_s == pytest.approx((100 + 3) * packet_s + 4 * 0.5e-6 + 3 * 0.6e-6, abs=1e-10)
    (time_s,) = times_s(run([f"0,g0,g7,{100 * 4096}"], roce__profile="hpcc"))
    assert time_s == pytest.approx(101 * 82e-9 + 2e-6, abs=1e-12)


def test_a_port_serves_its_queue_pairs_in_turn():
    short_s, long_s = times_s(run(["0,g0,g1,1MB", "0,g0,g2,3MB"]))
    assert short_s == pytest.approx(2 * 20.4e-6 + 1.6e-6, rel=0.01)
    assert long_s == pytest.approx(4 * 20.4e-6 + 1.6e-6, rel=0.01)


@BOTH_WAYS
def test_the_dynamic_threshold_sets_the_queue_under_pfc(way):
    result = run(incast(4, "20MB"), **PFC_ALONE, **way)
    ports = len(result.job.fabric.ports_of[8])
    threshold = (2**25 - ports * (4096 + 150_000)) / (8 + 4)
    assert 4 * threshold < result.counters.peak_queued_bytes.max() < 4 * (threshold + 150_000)
    assert {result.job.fabric.port_name(pause.port) for pause in result.pauses} == {f"g{n}-eth0" for n in (1, 2, 3, 4)}
    assert {result.job.fabric.link_name(pause.cause) for pause in result.pauses} == {"leaf1 → g0"}
    assert max(times_s(result)) == pytest.approx(8 * 80e6 / 400e9, rel=0.01)
    assert result.counters.marks.sum() == result.roce.cnps == 0


@BOTH_WAYS
def test_marks_keep_the_queue_short_and_spare_the_pauses(way):
    controlled, uncontrolled = (run(incast(2, "50MB"), congestion_control=name, **way) for name in ("dcqcn", "none"))
    assert list(by_port(controlled, "marks")) == ["leaf1-eth1"]
    assert 0 < controlled.roce.cnps <= controlled.counters.marks.sum()
    assert 150_000 < controlled.counters.peak_queued_bytes.max() < uncontrolled.counters.peak_queued_bytes.max() / 10
    assert pause_count(controlled) == 0 < pause_count(uncontrolled)


def test_no_packet_is_marked_below_kmin_and_cnps_keep_their_interval():
    assert run(incast(2, "1MB"), roce__kmin="1.1MB").counters.marks.sum() == 0
    result = run(incast(2, "20MB"), roce__kmin=0, roce__kmax=0, roce__cnp_interval_us=100, roce__rmin="300G")
    assert result.counters.marks.sum() > 9000
    assert result.roce.cnps == pytest.approx(2 * max(times_s(result)) / 100e-6, abs=2)


@BOTH_WAYS
def test_a_window_bounds_the_queue(way):
    result = run(incast(4, "20MB"), congestion_control="window", roce__profile="hpcc", **way)
    assert result.counters.peak_queued_bytes.max() == pytest.approx(3 * 208_192, rel=0.05)
    assert max(times_s(result)) == pytest.approx(8 * 80e6 / 400e9, rel=0.01)


def test_a_loss_makes_the_sender_go_back():
    result = run(incast(2, "5MB"), congestion_control="none", pfc=False, roce__buffer="2MB", roce__timeout_us=200)
    drops = result.counters.drops.sum()
    assert 0 < drops < sum(outcome.retransmissions for outcome in result.outcomes)
    sent = by_port(result, "frames")
    assert sent["g1-eth0"] + sent["g2-eth0"] == sent["leaf1-eth1"] + drops > 2 * 1221 + drops


def test_a_port_that_has_long_sent_only_acks_and_pauses_is_not_held_up():
    result = run([*incast(2, "300MB"), "0.01,g7,g1,1000"], **PFC_ALONE)
    assert result.counters.drops.sum() == 0
    assert times_s(result)[-1] < 2.2e-6


def test_a_sprayed_window_survives_the_loss_of_its_acks():
    rows = [f"0,g{src},g{dst},5MB" for src in range(32) for dst in range(32) if src != dst and min(src, dst) < 2]
    result = run(rows, f"{TWO_LEAVES},policy=spray", 32, pfc=False, congestion_control="window", roce__buffer="2MB")
    assert result.counters.drops.sum() > 0
    assert None not in times_s(result)


def test_no_control_means_no_window_unless_it_is_asked_for():
    options = {"congestion_control": "none", "roce__profile": "simai"}
    assert pause_count(run(incast(2, "20MB"), **options)) > 0
    assert pause_count(run(incast(2, "20MB"), roce__window_bdp=1, **options)) == 0


def test_the_shortcut_gives_way_to_packets_if_a_switch_would_drop():
    options = {"congestion_control": "none", "pfc": False, "roce__shortcut_above": 0}
    assert run(incast(2, "20MB"), roce__buffer="1GB", **options).roce.step_s
    lossy = run(incast(2, "20MB"), roce__buffer="50MB", **options)
    assert lossy.roce.step_s is None
    assert lossy.counters.drops.sum() > 0


@BOTH_WAYS
def test_spraying_deals_packets_evenly_and_adaptive_routing_avoids_a_slow_link(way):
    options = {"events": [{"at_s": 0, "slow": "leaf1-eth5", "rate": "40G"}], "congestion_control": "none"} | way
    sprayed, adaptive = (
        run(["0,g0,g7,80MB"], f"{TWO_LEAVES},policy={name}", **options) for name in ("spray", "adaptive")
    )
    uplinks = [f"leaf1-eth{number}" for number in range(5, 9)]
    assert [by_port(sprayed, "payload_bytes")[name] for name in uplinks] == pytest.approx([20e6] * 4, abs=4096)
    assert times_s(sprayed)[0] > 8 * 20e6 / 40e9
    assert by_port(adaptive, "payload_bytes")["leaf1-eth5"] < 8.1e6
    for leg in adaptive.outcomes[0].legs:
        assert leg.size_bytes == pytest.approx(adaptive.counters.payload_bytes[leg.ports[1]], rel=0.001)
    assert times_s(adaptive)[0] == pytest.approx(1.02 * 8 * 80e6 / 400e9, rel=0.01)


@BOTH_WAYS
def test_a_failure_moves_what_is_left_to_another_path(way):
    result = run(
        ["0,g0,g5,100MB"], "zcube,per_switch=4", queue_pairs=2, events=[{"at_s": 1e-3, "down": "g0-eth0"}], **way
    )
    assert times_s(result)[0] == pytest.approx(1.02 * 4e-3 - 1e-3, rel=0.01)
    assert by_port(result, "payload_bytes")["g0-eth0"] == pytest.approx(25e6 / 1.02, rel=0.01)
    assert result.counters.drops.sum() == 0


@BOTH_WAYS
def test_background_streams_keep_their_rate(way):
    result = run(["0.002,g0,g7,50MB"], workload__background={"streams": 1, "rate": "40G"}, **way)
    ((_, route),) = result.job.routed_streams()
    own_bytes = 50e6 * (route.ports[0] == result.outcomes[0].legs[0].ports[0])
    sent_bytes = result.counters.payload_bytes[route.ports[0]] - own_bytes
    assert sent_bytes == pytest.approx(5e9 * (0.002 + times_s(result)[0]), rel=0.01)


@BOTH_WAYS
def test_a_deadlock_is_named(way):
    """With these ports dead, each transfer needs three switches, and the paths form a cycle through all four."""
    events = [{"at_s": 0, "down": name} for name in ("g0-eth0", "g1-eth1", "g2-eth1", "g5-eth0")]
    rows = [f"0.001,{pair},200MB" for pair in ("g0,g5", "g5,g0", "g1,g2", "g2,g1")]
    result = run(rows, "zcube,per_switch=4,cable_rate=200G,cables=1", events=events, **PFC_ALONE, **way)
    assert result.failure.startswith("PFC deadlock: leaf")
    cycle, fabric = result.pfc.deadlock, result.job.fabric
    assert len(cycle) == 4
    assert [fabric.far_node(port) for port in cycle] == [fabric.ports[port].node for port in (*cycle[1:], cycle[0])]
    assert times_s(result) == [None] * 4


@BOTH_WAYS
def test_long_pauses_behind_a_slow_link_are_no_deadlock(way):
    events = [{"at_s": 0, "slow": "g7", "rate": "1G"}]
    result = run(["0,g0,g7,12MB", "0,g1,g7,12MB"], TWO_LEAVES, events=events, **PFC_ALONE, **way)
    assert max(pause.end_s - pause.start_s for pause in result.pauses) > 500e-6
    assert result.failure is None


@BOTH_WAYS
def test_a_full_log_merges_pauses_and_keeps_their_totals(way, monkeypatch):
    whole = run(incast(7, "40MB"), **PFC_ALONE, **way)
    monkeypatch.setattr(pause_log, "MAX_ROWS", 50)
    merged = run(incast(7, "40MB"), **PFC_ALONE, **way)
    assert len(merged.pauses) < len(whole.pauses) / 4
    assert pause_count(merged) == len(whole.pauses)
    assert sum(pause.paused_s for pause in merged.pauses) == pytest.approx(
        sum(p.end_s - p.start_s for p in whole.pauses)
    )


@pytest.mark.parametrize(
    ("size", "settings", "stepped"),
    [("1GB", {}, False), ("5GB", {}, True), ("1MB", {"roce__shortcut_above": 0}, False)],
)
def test_only_many_packets_in_long_transfers_take_the_shortcut(size, settings, stepped):
    assert bool(run(incast(2, size), **settings).roce.step_s) == stepped


def test_long_strides_change_nothing_for_steady_transfers():
    result = run(["0,g0,g7,100GB", "0.3,g1,g6,50GB"])
    assert times_s(result) == pytest.approx([size * 8 * 4178 / 4096 / 400e9 for size in (100e9, 50e9)], abs=5e-6)
    assert by_port(result, "payload_bytes")["g0-eth0"] == pytest.approx(100e9, abs=100)


def test_records_of_ended_queue_pairs_are_reused_safely():
    rows = [f"{index}e-6,g{index % 7 + 1},g0,{20_000 + index}" for index in range(1500)]
    result = run(rows, TWO_LEAVES, pfc=False)
    assert by_port(result, "payload_bytes")["leaf1-eth1"] == sum(20_000 + index for index in range(1500))
    assert fmean(times_s(result)) < 10e-6


def test_paths_are_those_of_the_fluid_engine():
    job = job_of([f"0,g{src},g{7 - src},1MB" for src in range(8)], TWO_LEAVES, queue_pairs=3)
    modelled, fluid = ([one.routes for one in record_run(ENGINES[name], job).outcomes] for name in ("roce", "fluid"))
    assert modelled == fluid

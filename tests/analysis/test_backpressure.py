import zcube
from tests.helpers import read_csv
from zcube.analysis.backpressure import Backpressure
from zcube.testbed.model.measurements import Pause
from zcube.testbed.model.outcome import Leg, Outcome
from zcube.testbed.model.routing import Route
from zcube.testbed.model.workload import Transfer

NIC, UPLINK, DOWNLINK, HOT, COLD, OTHER_NIC = range(6)
CHAIN = [
    Pause(DOWNLINK, 1.0, 2.0, HOT, 0.9),
    Pause(UPLINK, 1.5, 2.5, DOWNLINK, 1.2),
    Pause(NIC, 2.6, 2.8, UPLINK, 2.0),  # it began just after the uplink's ended, but its frames had waited for that
    Pause(NIC, 7.0, 8.0, UPLINK, 6.9),
]


def transfer_lasting(seconds, *ports):
    return Outcome(
        Transfer(0, 0, 1, 1), 0, True, legs=[Leg(Route(ports), 1, 0, 1, end_s=seconds)], completion_s=seconds
    )


def test_a_pause_is_traced_to_the_first_port_that_was_busy_and_not_paused():
    assert list(Backpressure(CHAIN).roots.values()) == [HOT, HOT, HOT, UPLINK]


def test_a_cycle_of_pauses_has_no_root():
    assert list(Backpressure([Pause(0, 1, 2, 1, 0), Pause(1, 1, 2, 0, 0)]).roots.values()) == [None, None]


def test_a_victim_is_slowed_by_pauses_for_a_link_that_it_does_not_cross():
    victim, culprit = transfer_lasting(3, NIC, UPLINK, COLD), transfer_lasting(3, NIC, UPLINK, DOWNLINK, HOT)
    slow_for_other_reasons, paused_but_not_slowed = (
        transfer_lasting(3, OTHER_NIC, COLD),
        transfer_lasting(3, NIC, UPLINK, COLD),
    )
    outcomes = [victim, culprit, slow_for_other_reasons, paused_but_not_slowed]
    assert Backpressure(CHAIN).victims(outcomes, [1, 1, 1, 2.9]) == [(victim, 1, UPLINK, HOT)]


def test_following_the_ids_in_pauses_csv_always_leads_to_the_root(tmp_path):
    """In this incast, leaf2-eth8 is paused at first, and is a root once g5 has finished."""
    (tmp_path / "flows.csv").write_text("start_s,src,dst,bytes\n" + "".join(f"0,g{n},g15,20MB\n" for n in (0, 1, 2, 5)))
    scenario = {
        "cluster": {"gpus": 16, "gpus_per_server": 4},
        "fabrics": {"z": "zcube,per_switch=4"},
        "workload": {"type": "flows", "file": tmp_path / "flows.csv"},
        "congestion_control": "none",
        "roce": {"buffer": "4MB"},
    }
    zcube.run(scenario, engine="roce", out=tmp_path / "out")
    rows = {row["id"]: row for row in read_csv(tmp_path / "out/z/pauses.csv")}
    for row in rows.values():
        last = row
        while last["waited_for_id"]:
            assert rows[last["waited_for_id"]]["port"] == last["waited_for"]
            last = rows[last["waited_for_id"]]
        assert last["waited_for"] == row["root"]
    assert "leaf2-eth8" in {row["root"] for row in rows.values()} & {row["port"] for row in rows.values()}

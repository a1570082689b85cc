"""The built-in scenarios as shipped."""

import pytest

import zcube
from tests.helpers import public_trace, read_csv

pytestmark = [pytest.mark.integration, pytest.mark.slow]


def counts(summary):
    return [(fabric["transfers"], fabric["completed"]) for fabric in summary["fabrics"].values()]


@pytest.mark.parametrize(
    ("name", "transfers", "loser"),
    [
        ("incast", 40, "roft-bonded"),
        ("ecmp-collision", 80, "roft"),
        ("transpose", 56, "zcube"),
        ("kv-burst-256", 1024, "roft-bonded"),
    ],
)
def test_built_in_scenarios_show_the_expected_loser_with_real_packets(tmp_path, name, transfers, loser):
    summary = zcube.run(name, out=tmp_path)
    assert counts(summary) == [(transfers, transfers)] * 3
    assert all(loser not in case["winners"] for case in summary["cases"].values())


def test_the_bystanders_of_an_incast_are_victims_with_pfc_and_not_without(tmp_path):
    fabrics = zcube.run("pfc-victim", out=tmp_path)["fabrics"]
    assert {(fabric["completed"], fabric["drops"]) for fabric in fabrics.values()} == {(11, 0)}
    for label in ("roft", "zcube"):
        victims = fabrics[f"{label}-pfc"]["cases"]["main"]["pfc"]["victims"]
        assert {"g2"} <= {victim["src"] for victim in victims} <= {"g2", "g24"}
        without = {int(row["id"]): float(row["completion_s"]) for row in read_csv(tmp_path / label / "transfers.csv")}
        assert all(victim["completion_s"] > without[victim["id"]] for victim in victims)


@pytest.mark.parametrize(
    ("name", "expected", "loser"),
    [
        ("placement", [(160, 160)] * 4, "zcube"),
        ("transports", [(192, 192)] * 4, "roft-ecmp"),
        ("leaf-failure", [(24, 24), (24, 16), (24, 16)], "roft"),
    ],
)
def test_the_rivals_scenarios_run_with_real_packets(tmp_path, name, expected, loser):
    summary = zcube.run(name, out=tmp_path)
    assert counts(summary) == expected
    assert all(case["fastest"] != loser for case in summary["cases"].values())


def test_a_window_of_the_mooncake_trace_completes_on_all_three_fabrics(tmp_path):
    settings = {"workload.trace": public_trace("mooncake-conversation.jsonl"), "workload.senders": "all"}
    assert counts(zcube.run("kv-burst", out=tmp_path, settings=settings)) == [(200, 200)] * 3

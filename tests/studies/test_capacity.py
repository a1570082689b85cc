"""`zcube capacity`, on a cluster whose limit is known: one prefill GPU that needs 1 s for each prompt."""

import json

import pytest
import yaml

import zcube
from tests.helpers import zcube_in_process
from tests.traffic.test_serving import SIMPLE
from zcube.scenarios.loader import with_overrides
from zcube.testbed.io.wording import dollars

# On `<thin>` a cache takes 2 s to cross the spine.
FABRICS = {"wide": "roft,per_leaf=2", "<thin>": "roft,per_leaf=2,nic=100G"}


def scenario(folder, **changes):
    document = with_overrides(SIMPLE, {"fabrics": FABRICS, "workload.bytes_per_token": "25MB", **changes})
    (folder / "s.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    return folder / "s.yaml"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capacity")
    file = scenario(folder, **{"workload.slo.ttft_s": 6})
    return file, folder / "out", zcube.capacity(file, out=folder / "out", seeds=2)


def test_the_slo_is_met_below_the_capacity_and_missed_above_it(study, tmp_path):
    file, _, found = study
    rate = found["fabrics"]["wide"]["by_seed"][0]
    assert 0.6 < rate < 1
    for factor, met in ((0.95, True), (1.05, False)):
        settings = {"workload.rate_per_s": factor * rate, "workload.requests": 1000, "workload.warm_up": 0.25}
        run = zcube.run(file, engine="fluid", fabrics="wide", out=tmp_path / str(factor), settings=settings)
        assert run["fabrics"]["wide"]["at_slo_percentile"]["met"] is met


def test_each_fabric_has_its_own_limit_and_the_cheapest_tokens_win(study):
    *_, found = study
    wide, thin = found["fabrics"].values()
    assert thin["requests_per_s"] < 0.5
    assert "waiting for prefill" in wide["limit"]
    assert "cross the fabric" in thin["limit"]
    assert wide["requests_per_s_ci95"][0] < wide["requests_per_s"] < wide["requests_per_s_ci95"][1]
    assert found["recommendation"]["fabric"] == "wide"
    assert found["recommendation"]["margins"]["<thin>"]["relative"] > 1


def test_a_token_costs_the_planners_bill_the_gpus_and_their_power(study):
    *_, found = study
    wide = found["fabrics"]["wide"]
    plan = zcube.plan("roft,gpus=4,gpus_per_server=1,per_leaf=2", out=study[1].with_name("plan"))
    capital_usd = plan["cost_usd"]["total"] + 4 * (40_000 + 400 * 3.75)
    usd_per_hour = capital_usd / (4 * 8766) + plan["kw"] * 1.3 * 0.1
    assert wide["tokens_per_s_per_gpu"] == pytest.approx(wide["requests_per_s"] / 2)
    assert wide["usd_per_million_tokens"] == pytest.approx(usd_per_hour / 3600 / wide["requests_per_s"] * 1e6, rel=1e-4)


def test_the_page_has_every_part_and_keeps_labels_as_text(study):
    _, out, found = study
    page = (out / "capacity.html").read_text()
    for title in (
        "Recommendation",
        "Latency against load",
        "Cost",
        "With one dead leaf",
        "What would flip",
        "only modelled",
    ):
        assert title in page
    assert "&lt;thin&gt;" in page
    assert "<thin>" not in page
    assert json.loads((out / "capacity.json").read_text()) == found | {"folder": "out"}


def test_a_dead_leaf_that_cuts_off_the_only_prefill_gpu_leaves_nothing(study):
    dead = study[2]["fabrics"]["wide"]["dead_leaf"]
    assert (dead["requests_per_s"], dead["change"]) == (0, -1)
    assert "lack of a path" in dead["limit"]
    assert "of the capacity: 0% on wide" in study[2]["recommendation"]["finding"]


def test_a_dead_leaf_costs_gpus_that_send_nothing_no_capacity_and_adds_none(tmp_path):
    file = scenario(tmp_path, **{"workload.disaggregated": False, "workload.slo.ttft_s": 3})
    found = zcube.capacity(file, fabrics="wide", out=tmp_path / "out", seeds=1)["fabrics"]["wide"]
    assert -0.02 < found["dead_leaf"]["change"] <= 0


def test_the_changed_assumptions_come_after_the_first_seeds_own_price(study):
    _, out, found = study
    wide = found["fabrics"]["wide"]
    price = wide["usd_per_million_tokens"] * wide["requests_per_s"] / wide["by_seed"][0]
    assert wide["first_seed_usd_per_million_tokens"] == pytest.approx(price)
    assert dollars(price) in (out / "capacity.html").read_text().split(">nothing<")[1].split("</tr>")[0]


@pytest.mark.slow
def test_an_assumption_that_makes_another_fabric_cheaper_is_named(tmp_path):
    # At 8 bits the thin fabric no longer limits the load, and it costs less.
    changes = {"workload.bytes_per_token": None, "workload.lengths": 200_000, "workload.slo.ttft_s": 20}
    changes |= {"workload.prefill.tokens_per_s_per_gpu": 200_000, "workload.prefill.chunk_tokens": 200_000}
    changes |= {"economics.gpu_usd": 5000}
    found = zcube.capacity(scenario(tmp_path, **changes), out=tmp_path / "out", seeds=1)
    assert found["recommendation"]["fabric"] == "wide"
    assert "cache at 8 bits" in [changed["name"] for changed in found["assumptions"] if changed["flips"]]
    assert "cache at 8 bits (<thin>)" in found["recommendation"]["finding"]


def test_an_slo_that_no_load_meets_is_said_to_be_so_with_the_cause(tmp_path):
    file = scenario(tmp_path, **{"workload.slo.ttft_s": 0.5})
    done = zcube_in_process("capacity", file, "--fabric", "wide", "--out", tmp_path / "out", "--jobs", "1")
    assert "No load meets the SLO" in done.stdout
    assert "of it in prefill's compute" in done.stdout
    wide = json.loads((tmp_path / "out/capacity.json").read_text())["fabrics"]["wide"]
    assert (wide["requests_per_s"], wide["usd_per_million_tokens"], wide["slo_met"]) == (0, None, False)


@pytest.mark.slow
def test_the_best_split_gives_servers_to_the_pool_that_limits(tmp_path):
    changes = {"workload.prefill_servers": 2, "workload.decode_servers": 2, "workload.bytes_per_token": "1MB"}
    found = zcube.capacity(scenario(tmp_path, **changes), out=tmp_path / "out", fabrics="wide", seeds=1, split=True)
    wide = found["fabrics"]["wide"]
    assert (wide["prefill_servers"], wide["decode_servers"]) == (3, 1)
    assert wide["splits"]["3"] > 1.4 * wide["splits"]["2"]


@pytest.mark.slow
def test_the_chosen_point_is_searched_for_again_on_roce(tmp_path):
    file = scenario(tmp_path, **{"workload.bytes_per_token": 100})
    found = zcube.capacity(file, out=tmp_path / "out", fabrics="wide", seeds=1, confirm="roce")
    assert found["fabrics"]["wide"]["confirmed"]["change"] == pytest.approx(0, abs=0.03)
    assert "On the roce engine" in found["recommendation"]["finding"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("kv-burst", {}, "needs one workload of type serving"),
        ("serving", {"confirm": "ovs"}, "too many requests for the ovs engine"),
        ("serving", {"seeds": 0}, "seeds must be from 1"),
        ("serving", {"split": True, "settings": {"workload.disaggregated": False}}, "--split moves servers"),
    ],
)
def test_what_has_no_capacity_is_refused_before_anything_is_written(tmp_path, name, options, message):
    with pytest.raises(zcube.InputError, match=message):
        zcube.capacity(name, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_capacity_with_conversations_stays_under_what_prefill_can_do(tmp_path):
    changes = {"workload.turns": 4, "workload.think_s": 60, "workload.prefix_hits": 0, "workload.turn_lengths": 1}
    found = zcube.capacity(scenario(tmp_path, **changes), out=tmp_path / "out", fabrics="wide", seeds=1)
    assert 0.5 < found["fabrics"]["wide"]["requests_per_s"] < 1
    assert "TTFT" in found["fabrics"]["wide"]["limit"]

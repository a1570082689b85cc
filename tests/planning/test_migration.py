from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from tests.controllers.tables import specs
from tests.helpers import read_csv
from tests.planning.test_plan import ROFT, ZCUBE, planned
from zcube.planning import folder
from zcube.planning.design.reuse import places
from zcube.planning.migration import Migration, rollback_steps
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.formats.listing import End, cables_of, end_of


@given(specs, specs, st.integers(1, 4))
def test_the_steps_make_the_new_fabric_and_the_rollback_makes_the_old(old_spec, new_spec, stages):
    migration = Migration(planned(old_spec), build_fabric(new_spec), stages)
    fabrics = {"old": migration.old.fabric, "new": migration.new.fabric}
    reused = migration.summary()["switches"]["reused"]
    lanes = {
        names: {end_of(fabric, port): place for port, place in places(fabric).items()}
        for names, fabric in fabrics.items()
    }

    def real(names, end):
        box = end.device if names == "old" or end.device[0] == "g" else reused.get(end.device, f"new {end.device}")
        return lanes[names][end]._replace(node=box)

    def whole(names):
        return {frozenset((real(names, a), real(names, b))) for a, b, *_ in cables_of(fabrics[names])}

    cables = whole("old")
    for steps, goal in ((migration.steps(), "new"), (rollback_steps(migration.steps()), "old")):
        for step in filter(lambda step: step.label, steps):
            ends = frozenset((real(step.names, End(*step[4:6])), real(step.names, End(*step[7:9]))))
            if step.action in ("remove", "unplug b"):
                cables.remove(ends)
            else:
                assert not any(a.node == b.node and a.overlaps(b) for cable in cables for a in cable for b in ends)
                cables.add(ends)
        assert cables == whole(goal)


def test_from_roft_to_zcube_a_quarter_is_offline_at_a_time(tmp_path):
    zcube.plan(ROFT, out=tmp_path / "old")
    found = zcube.plan(ZCUBE, out=tmp_path / "new", migrate_from=tmp_path / "old")["migration"]
    assert [len(names) for names in found["switches"].values()] == [32, 16, 0]
    assert [stage["offline"] for stage in found["stages"]] == [[f"g{n}–g{n + 255}"] for n in range(0, 1024, 256)]
    kept, moved, added, removed = found["cables"].values()
    assert kept + moved + added == 2560
    assert kept + moved + removed == 2048


def test_the_old_plans_summary_is_read_once(tmp_path, monkeypatch):
    zcube.plan("roft", out=tmp_path / "old")
    read_plan = Mock(wraps=folder.read_plan)
    monkeypatch.setattr(folder, "read_plan", read_plan)
    zcube.plan("zcube", out=tmp_path / "new", migrate_from=tmp_path / "old")
    read_plan.assert_called_once_with(tmp_path / "old")


def test_the_same_fabric_needs_no_steps_and_growing_needs_no_outage():
    same = Migration(planned("zcube"), build_fabric("zcube"), 4)
    assert same.steps() == []
    assert same.summary()["cables"]["kept"] == 80
    grown = Migration(planned("roft,gpus=512,switch=25.6T"), build_fabric(ROFT), 4).summary()
    assert [stage["gpus_offline"] for stage in grown["stages"]] == [0] * 4
    assert grown["cables"]["kept"] >= 512


def test_the_two_fabrics_share_no_address_and_the_old_plan_is_safe(tmp_path):
    old = zcube.plan("roft", out=tmp_path / "old", prefix="172.16.0.0/16")
    new = zcube.plan("zcube", out=tmp_path / "new", migrate_from=tmp_path / "old")
    before, after = ({row["address"] for row in read_csv(tmp_path / name / "addresses.csv")} for name in ("old", "new"))
    assert before & after == set()
    assert new["prefix"] == old["prefix"]
    assert new["migration"]["gpus_renumbered"] == 32
    again = zcube.plan("zcube", out=tmp_path / "again", migrate_from=tmp_path / "new")
    assert again["addresses"] == new["addresses"]
    assert again["migration"]["gpus_renumbered"] == 0
    with pytest.raises(zcube.InputError, match="would be lost"):
        zcube.plan("zcube", out=tmp_path / "old", migrate_from=tmp_path / "old", overwrite=True)
    cables = tmp_path / "old/cables.csv"
    cables.write_text(cables.read_text().replace("g0,0,leaf1,1,", "g0,0,leaf1,30,"))
    with pytest.raises(zcube.InputError, match="no longer matches"):
        zcube.plan("zcube", out=tmp_path / "other", migrate_from=tmp_path / "old")

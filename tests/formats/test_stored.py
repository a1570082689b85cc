"""Files as each released format wrote them. They are never edited: a new format gets a new folder."""

import shutil
from pathlib import Path

import pytest

import zcube
from tests.helpers import read_csv, zcube_command

FORMATS = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.mark.parametrize("stored", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("scenario", ["scenario.yaml", "results/scenario.yaml"])
def test_a_stored_scenario_still_means_the_same_transfers_and_paths(tmp_path, stored, scenario):
    zcube.run(stored / scenario, engine="fluid", out=tmp_path)
    for label in ("zcube", "roft"):
        now, then = (
            [
                [row[key] for key in ("src", "dst", "bytes", "start_s", "ports")]
                for row in read_csv(folder / label / "transfers.csv")
            ]
            for folder in (tmp_path, stored / "results")
        )
        assert now == then


@pytest.mark.parametrize("stored", FORMATS, ids=lambda folder: folder.name)
def test_stored_results_still_open(tmp_path, stored):
    folder = shutil.copytree(stored / "results", tmp_path / "results")
    done = zcube_command("report", folder)
    assert (done.returncode, done.stdout.count("4/4")) == (0, 2)
    assert "The deepest queues" in (folder / "report.html").read_text()


@pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("plan-*")), ids=lambda folder: folder.name)
def test_a_stored_plan_can_still_be_checked_migrated_from_and_priced(tmp_path, stored):
    assert zcube.verify(stored, stored / "cables.csv")["confirmed"] == 12
    spec = "zcube,gpus=4,per_switch=2,gpus_per_server=2"
    moved = zcube.plan(spec, out=tmp_path / "a", migrate_from=stored)["migration"]
    assert (moved["cables"]["kept"], moved["gpus_renumbered"]) == (12, 0)
    zcube.plan(spec, out=tmp_path / "b", prices=stored / "prices.yaml", site=stored / "site.yaml")
    assert read_csv(tmp_path / "b/addresses.csv") == read_csv(stored / "addresses.csv")

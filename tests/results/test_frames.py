"""`zcube.load`."""

import pytest

import zcube
from tests.helpers import ROOT, flows_scenario

STORED = sorted(
    path.parent for name in ("summary", "sweep") for path in ROOT.glob(f"tests/formats/*/results/{name}.json")
)
TABLES = ("runs", "transfers", "ports", "nodes", "requests", "pauses", "rates", "queues", "link_use")


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.parent.name)
def test_what_the_first_release_stored_opens(folder):
    results = zcube.load(folder)
    for name in TABLES:
        assert {"fabric", "case"} <= set(getattr(results, name)), name
    assert len(results.transfers) >= results.runs["transfers"].sum() > 0


def test_labels_stay_text_and_numbers_agree_with_the_summary(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g9,1GB", "0,g16,g9,1GB"], "fabrics: {NA: zcube, '007': roft}")
    summary = zcube.run(scenario, engine="roce", out=tmp_path / "out")
    results = zcube.load(tmp_path / "out")
    assert results.summary == summary
    means = results.transfers.groupby("fabric")["completion_s"].mean().to_dict()
    assert means == pytest.approx(
        {label: fabric["completion_s"]["mean"] for label, fabric in summary["fabrics"].items()}
    )
    assert results.runs.set_index("fabric")["completion_s.mean"].to_dict() == pytest.approx(means)
    assert list(results.queues) == ["fabric", "case", "time_s", "port", "queued_bytes"]
    assert results.requests.empty


def test_a_sweeps_tables_say_which_point_each_row_is_of(tmp_path):
    scenario = {"engine": "fluid", "fabrics": {"z": "zcube"}, "workload": {"type": "incast"}}
    vary = {"workload.senders": [2, 4], "cluster.nic": ["100G", "400G"]}
    zcube.sweep(scenario, vary, out=tmp_path / "out", seeds=2, metrics="transfers")
    results = zcube.load(tmp_path / "out")
    means = results.transfers.groupby([*vary, "seed"])["completion_s"].mean()
    assert means[4, "100G", 2] == pytest.approx(4 * 8 * 10e6 / 100e9)
    assert results.runs.set_index([*vary, "seed"])["completion_mean_s"].to_dict() == pytest.approx(means.to_dict())


def test_a_cut_table_and_a_wrong_folder_are_refused(tmp_path):
    zcube.run("incast", engine="fluid", out=tmp_path / "out")
    table = tmp_path / "out/roft/transfers.csv"
    table.write_text("".join(table.read_text().splitlines(True)[:-1]))
    with pytest.raises(zcube.InputError, match="39 rows, and had 40"):
        _ = zcube.load(tmp_path / "out").transfers
    with pytest.raises(zcube.InputError, match="give a folder that `zcube run` wrote"):
        zcube.load(tmp_path)

"""The examples of docs/architecture.md, added to a copy of the code as the page says."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.helpers import ROOT, ZCUBE, read_csv
from zcube.version import FOLDERS

PAGE = (ROOT / "docs/architecture.md").read_text()
EXAMPLES = re.findall(
    r"Save (?:this|it) as `(.*?)`.*?```python\n(.*?)```.*?in `(.*?)`:\n\n```text\n(.*?)```.*?```sh\n(.*?)```",
    PAGE,
    re.DOTALL,
)


@pytest.fixture(scope="module")
def zcube_with_examples(tmp_path_factory):
    code = tmp_path_factory.mktemp("code")
    shutil.copytree(
        ROOT / "zcube", code / "zcube", ignore=lambda folder, _: FOLDERS if folder == str(ROOT / "zcube") else ()
    )
    for folder in FOLDERS[1:]:
        shutil.copytree(ROOT / folder, code / "zcube" / folder)
    for file, text, registry, line, _ in EXAMPLES:
        (code / "zcube" / file.removeprefix("zcube/")).write_text(text)
        listing = code / "zcube" / registry.removeprefix("zcube/")
        listing.write_text(listing.read_text().replace("\n}\n", f"\n    {line}}}\n", 1))

    def run(arguments, folder):
        environment = os.environ | {"PYTHONPATH": str(code)}
        done = subprocess.run([*ZCUBE, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def arguments_of(example):
    return shlex.split(example[-1])[1:]


def test_the_workload_brings_its_metric_to_the_summary_and_the_report(zcube_with_examples, tmp_path):
    assert "round_trip_s" in zcube_with_examples(arguments_of(EXAMPLES[0]), tmp_path)
    folder = tmp_path / "results/ping-pong"
    fabric = json.loads((folder / "summary.json").read_text())["fabrics"]["zcube"]
    assert fabric["transfers"] == 20
    assert fabric["round_trip_s"] == pytest.approx(2 * 8e9 / 400e9)
    assert "round_trip_s" in (folder / "report.html").read_text()


def test_the_engine_shares_no_link_and_is_known_to_lack_pfc(zcube_with_examples, tmp_path):
    assert "The unshared engine does not model PFC" in zcube_with_examples(arguments_of(EXAMPLES[1]), tmp_path)
    rows = read_csv(tmp_path / "results/unshared/roft-pfc/transfers.csv")
    assert [float(row["completion_s"]) for row in rows] == pytest.approx(
        [8 * int(row["bytes"]) / 400e9 for row in rows]
    )


def test_the_two_work_together_in_a_sweep(zcube_with_examples, tmp_path):
    (tmp_path / "s.yaml").write_text("engine: unshared\nfabrics: {a: zcube}\nworkload: {type: ping-pong}")
    options = "--vary workload.size=1GB,2GB --seeds 1 --jobs 1 --metric round_trip_s --out out"
    zcube_with_examples(["sweep", "s.yaml", *options.split()], tmp_path)
    assert [float(row["round_trip_s"]) for row in read_csv(tmp_path / "out/sweep.csv")] == pytest.approx([0.04, 0.08])


@pytest.mark.integration
def test_the_workload_runs_with_real_packets(zcube_with_examples, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "engine: linux\ncluster: {gpus: 4, gpus_per_server: 1}\nfabrics: {a: 'zcube,per_switch=2'}\n"
        "scale: {rate: 10000, stretch: 10}\nworkload: {type: ping-pong, size: 200MB, rounds: 2}"
    )
    summary = json.loads(zcube_with_examples(["run", "s.yaml", "--json", "--out", "out"], tmp_path))
    assert summary["fabrics"]["a"]["round_trip_s"] > 0
    assert [row["src"] for row in read_csv(tmp_path / "out/a/transfers.csv")] == ["g0", "g3", "g0", "g3"]

"""A results folder holds what it takes to run it again, wherever it is moved."""

import json
import shutil

import pytest

import zcube
from tests.helpers import ROOT, flows_scenario, zcube_in_process
from tests.plugins.files import every_kind, plugin
from zcube.runner import archive

TWO = "engine: fluid\nfabrics: {a: roft, b: roft}\n"
ROWS = [f"0,g0,g{dst},1GB" for dst in (9, 17, 25)]
LIMIT = 2


def moved(folder, out):
    """Move the results, and delete everything else. No file may still tell where they were."""
    new = folder.with_name(f"{folder.name}-elsewhere")
    shutil.move(folder / out, new)
    shutil.rmtree(folder)
    for file in filter(lambda path: path.is_file(), new.rglob("*")):
        assert str(folder.parent).encode() not in file.read_bytes(), file
        assert str(ROOT).encode() not in file.read_bytes(), file
    return new


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def helper(request):
    return request.paths[-LIMIT:]


def last_paths(request):
    return helper(request)


def test_a_run_with_plugins_reruns_only_when_trusted_or_given_them(work, tmp_path):
    scenario, file = every_kind(work)
    before = zcube.run(scenario, out=work / "out", plugins=file)
    folder = moved(work, "out")
    assert sorted(path.name for path in folder.glob("*s/*")) == ["mine.py", "pairs.txt", "sizes.py"]
    with pytest.raises(zcube.InputError, match=r"never runs code, so read .*plugins/mine\.py.*give --plugin"):
        zcube.run(folder / "scenario.yaml", out=tmp_path / "no")
    with pytest.raises(zcube.InputError, match=r"read .*plugins/mine\.py, and then give --trust"):
        zcube.rerun(folder, out=tmp_path / "no")
    again = zcube.run(folder / "scenario.yaml", out=tmp_path / "by-hand", plugins=folder / "plugins/mine.py")
    assert again["fabrics"] == before["fabrics"]
    found = zcube.rerun(folder, out=tmp_path / "again", trust=True)
    assert found["same"]
    assert found["compared"] > 200


def test_changed_code_is_said_to_have_changed_and_other_numbers_exit_1(work, tmp_path):
    scenario, file = every_kind(work)
    zcube.run(scenario, out=work / "out", plugins=file)
    (work / "out/plugins/sizes.py").write_text("USUAL = 1000\n")
    done = zcube_in_process("rerun", work / "out", "--trust", "--out", tmp_path / "again")
    assert done.returncode == 1
    assert "mine.py has changed since the run" in done.stderr
    assert "fabrics.ring.completion_s.mean" in done.stdout


@pytest.mark.parametrize("from_file", [True, False])
def test_a_users_policy_is_never_dropped(work, tmp_path, from_file):
    file = plugin(work, "def last_paths(request):\n    return request.paths[-2:]")
    policy = {"b": f"{file}:last_paths" if from_file else last_paths}
    before = zcube.run(flows_scenario(work, ROWS, TWO), out=work / "out", policy=policy)
    folder = moved(work, "out")
    with pytest.raises(zcube.InputError, match="routed by your own function last_paths"):
        zcube.run(folder / "scenario.yaml", out=tmp_path / "no")
    stored = folder / before["plugins"][0]["file"]
    assert zcube.run(folder / "scenario.yaml", out=tmp_path / "by-hand", plugins=stored)["fabrics"] == before["fabrics"]
    assert zcube.rerun(folder, out=tmp_path / "again", trust=True)["same"]


def test_two_files_of_one_name_are_both_kept(work, tmp_path):
    policy = {}
    for label, index in (("a", 0), ("b", -1)):
        (work / label).mkdir()
        policy[label] = f"{plugin(work / label, f'def choose(request): return request.paths[{index}]')}:choose"
    zcube.run(flows_scenario(work, ROWS, TWO), out=work / "out", policy=policy)
    assert zcube.rerun(moved(work, "out"), out=tmp_path / "again", trust=True)["same"]
    assert zcube.load(tmp_path / "again").transfers.groupby("fabric")["paths"].first().nunique() == 2


def test_a_function_with_no_source_is_said_to_be_missing(work, tmp_path):
    found = zcube.run(flows_scenario(work, ROWS, TWO), out=work / "out", policy=lambda request: request.paths[0])
    assert "has no source that the results could hold" in found["remarks"][0]
    with pytest.raises(zcube.InputError, match="does not hold the code of the function <lambda>"):
        zcube.rerun(work / "out", out=tmp_path / "again", trust=True)


def test_the_first_releases_note_of_a_policy_is_not_passed_over(work):
    note = "# 'b' was routed by the function 'mine'. To repeat that, give --policy again.\n"
    found = zcube.run(flows_scenario(work, ROWS, note + TWO), out=work / "out")
    assert "'b' was routed by the function 'mine'" in found["remarks"][0]


def test_every_kind_of_input_is_kept_and_remarks_name_no_path(work, tmp_path):
    zcube.export("zcube", "cables", out=work / "cables.csv")
    (work / "model").mkdir()
    config = {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 256, "num_attention_heads": 2}
    (work / "model/config.json").write_text(json.dumps(config))
    (work / "log.csv").write_text("timestamp,input_tokens,output_tokens,user\n0,500,5,a\n1,900,5,b\n")
    (work / "more").mkdir()
    (work / "more/log.csv").write_text("start_s,src,dst,bytes\n0,g0,g9,1MB\n")
    workloads = {
        "a": {"type": "kv-burst", "trace": work / "log.csv", "model": work / "model", "requests": 2},
        "b": {"type": "flows", "file": work / "more/log.csv"},
    }
    scenario = {"engine": "fluid", "fabrics": {"inputs": f"custom,file={work}/cables.csv"}, "workloads": workloads}
    found = zcube.run(scenario, out=work / "out")
    assert any(text.startswith("log.csv: ") for text in found["remarks"])
    assert zcube.rerun(moved(work, "out"), out=tmp_path / "again")["same"]


def test_a_very_large_input_is_kept_as_its_hash_and_origin(work, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_COPY_BYTES", 10)
    (stored,) = zcube.run(flows_scenario(work, ROWS, TWO), out=work / "out")["inputs"]
    assert (stored["file"], stored["copied"]) == ("../flows.csv", False)
    assert zcube.rerun(work / "out", out=tmp_path / "in-place")["same"]
    content, folder = (work / "flows.csv").read_text(), moved(work, "out")
    with pytest.raises(zcube.InputError, match=f"is missing.*{stored['sha256']}.*inputs/flows.csv"):
        zcube.rerun(folder, out=tmp_path / "no")
    (folder / "inputs").mkdir()
    (folder / "inputs/flows.csv").write_text(content.replace("1GB", "2GB"))
    with pytest.raises(zcube.InputError, match="has changed"):
        zcube.rerun(folder, out=tmp_path / "no")
    (folder / "inputs/flows.csv").write_text(content)
    assert zcube.rerun(folder, out=tmp_path / "again")["same"]


def test_a_folder_can_be_run_into_itself_and_another_run_removes_only_its_files(work):
    scenario, file = every_kind(work)
    zcube.run(scenario, out=(out := work / "out"), plugins=file)
    (out / "inputs/notes.txt").write_text("mine")
    zcube.run(out / "scenario.yaml", out=out, overwrite=True, plugins=out / "plugins/mine.py")
    zcube.run("incast", engine="fluid", out=out, overwrite=True)
    assert sorted(path.name for path in out.glob("*s/*") if path.is_file()) == ["incast.csv", "notes.txt"]


def test_a_sweep_reruns_with_its_policy_and_keeps_one_copy_of_a_large_input(work, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_COPY_IN_POINT_BYTES", 5)
    scenario, file = every_kind(work)
    shutil.copy(work / "pairs.txt", work / "others.txt")
    vary = {"workloads.mine.pairs": [work / "pairs.txt", work / "others.txt"], "engine": ["fluid", "roce"]}
    zcube.sweep(
        scenario, vary, out=work / "out", seeds=1, plugins=file, policy={"zcube": last_paths}, metrics="slowdown"
    )
    folder = moved(work, "out")
    assert sorted(path.name for path in folder.rglob("*.txt")) == ["others.txt", "pairs.txt"]
    assert zcube.rerun(folder, out=tmp_path / "again", trust=True)["same"]
    assert (tmp_path / "again/sweep.csv").read_text() == (folder / "sweep.csv").read_text()


def test_an_edited_plugin_runs_a_sweeps_points_again_and_a_moved_one_does_not(work, tmp_path):
    def points(folder):
        options = {"out": tmp_path / "out", "seeds": 1, "plugins": folder / "mine.py", "metrics": "slowdown"}
        zcube.sweep(folder / "scenario.yaml", {}, **options)
        return len(list((tmp_path / "out/points").iterdir()))

    every_kind(work)
    assert points(work) == points(shutil.copytree(work, tmp_path / "copy")) == 1
    (work / "sizes.py").write_text("USUAL = 1000\n")
    assert points(work) == 2


def test_a_damaged_summary_cannot_point_at_code_outside_the_folder(work, tmp_path):
    scenario, file = every_kind(work)
    zcube.run(scenario, out=work / "out", plugins=file)
    summary = work / "out/summary.json"
    summary.write_text(summary.read_text().replace("plugins/mine.py", "plugins/../../mine.py"))
    with pytest.raises(zcube.InputError, match="does not hold the code"):
        zcube.rerun(work / "out", out=tmp_path / "again", trust=True)
    zcube.run("incast", engine="fluid", out=work / "out", overwrite=True)
    assert file.exists()


def test_code_needs_trust_even_if_it_is_listed_as_a_packages(work, tmp_path):
    file = plugin(work, "def last_paths(request):\n    return request.paths[-2:]")
    zcube.run(flows_scenario(work, ROWS, TWO), out=work / "out", policy=f"{file}:last_paths")
    summary = work / "out/summary.json"
    summary.write_text(summary.read_text().replace('"package": null', '"package": "numpy==1"'))
    with pytest.raises(zcube.InputError, match="give --trust"):
        zcube.rerun(work / "out", out=tmp_path / "again")


def test_overwriting_keeps_every_file_that_the_user_has_added_or_edited(work):
    scenario, file = every_kind(work)
    zcube.run("incast", engine="fluid", out=(out := work / "out"))
    (out / "inputs/pairs.txt").write_text("0,7\n")
    zcube.run(scenario, out=out, overwrite=True, plugins=file)
    assert (out / "inputs/2/pairs.txt").read_text() == (work / "pairs.txt").read_text()

    (out / "plugins/sizes.py").write_text("USUAL = 1000\n")
    in_place = {"settings": {"workloads.mine.pairs": out / "inputs/pairs.txt"}, "plugins": out / "plugins/mine.py"}
    zcube.run(scenario, out=out, overwrite=True, **in_place)
    assert zcube.rerun(out, out=work / "again", trust=True)["same"]
    zcube.run(scenario, out=out, overwrite=True, plugins=file)
    zcube.run("incast", engine="fluid", out=out, overwrite=True)
    assert (out / "inputs/pairs.txt").read_text() == "0,7\n"
    assert (out / "plugins/sizes.py").read_text() == "USUAL = 1000\n"
    assert not list(out.glob("*s/2/*"))


def test_the_first_releases_results_rerun_unless_a_function_routed_them(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/1-cases/results", tmp_path / "old")
    assert zcube.rerun(folder, out=tmp_path / "again")["same"]
    summary = folder / "summary.json"
    summary.write_text(summary.read_text().replace('"policy": "ecmp"', '"policy": "user:mine"'))
    with pytest.raises(zcube.InputError, match=r"zcube run .* --policy roft=FILE\.py:mine"):
        zcube.rerun(folder, out=tmp_path / "no")


def test_a_sweep_shows_no_absolute_path_inside_a_value(work):
    for name in ("zcube", "roft"):
        zcube.export(name, "cables", out=work / f"{name}.csv")
    vary = {"fabrics.a": [f"custom,file={work}/zcube.csv", {"type": "custom", "file": work / "roft.csv"}]}
    found = zcube.sweep(flows_scenario(work, ROWS, TWO), vary, out=work / "out", seeds=1)
    assert found["varied"]["fabrics.a"] == ["custom,file=zcube.csv", '{"type": "custom", "file": "roft.csv"}']
    moved(work, "out")


class Choice:
    index = 0


def test_a_function_is_stored_with_the_values_that_it_had_when_it_ran(work, tmp_path, monkeypatch):
    policy = {}
    for label, step in (("a", 1), ("b", -1)):

        def choose(request, step=step):
            return request.paths[::step][Choice.index]

        policy[label] = choose
    monkeypatch.setattr(Choice, "index", 1)
    zcube.run(flows_scenario(work, ROWS, TWO), out=work / "out", policy=policy)
    assert zcube.rerun(work / "out", out=tmp_path / "again", trust=True)["same"]
    assert zcube.load(tmp_path / "again").transfers["paths"].equals(zcube.load(work / "out").transfers["paths"])

"""How plug-ins are found, and how they reach other processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import types
from contextlib import ExitStack

import pytest

import zcube
from tests.helpers import read_csv, zcube_command, zcube_in_process
from tests.plugins.files import EVERY_KIND, every_kind, plugin
from tests.studies.test_capacity import scenario as small_scenario
from tests.studies.test_sweep import start_cluster
from zcube.progress import Progress
from zcube.runner.archive import make_archive
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.studies.sweeps import task
from zcube.studies.sweeps.cluster import dask_workers
from zcube.testbed.plugins.registry import using_plugins


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def broken(:\n", r"mine.py raised SyntaxError at line 2: .*\(mine.py:2: def broken\(:\)"),
        ("import nowhere\n", "ModuleNotFoundError at line 2"),
        ("import json\njson.loads('{')\n", "JSONDecodeError at line 3"),
        ("@zcube.topology\ndef mine(net): pass", 'line 2: give the topology a name, as in @zcube.topology\\("my-'),
        ("@zcube.topology('ZCube')\ndef mine(net): pass", "'zcube' is a built-in topology"),
        ("@zcube.policy('a,b')\ndef mine(request): pass", "must be a letter and then"),
        ("@zcube.policy('a', extra_hops=-1)\ndef mine(request): pass", "extra_hops is -1"),
        ("@zcube.topology('a')\ndef mine(): pass", "needs a first parameter"),
        ("@zcube.topology('a', search={'size': [1]})\ndef mine(net, n=1): pass", "'size', which is not a parameter"),
        ("zcube.scheduler('a')(print)\nzcube.scheduler('a')(repr)", "defined twice"),
        ("import pathlib\n@zcube.workload('a')\ndef mine(t, files: list[pathlib.Path]): pass", "files: .* or one Path"),
        ("import http\n@zcube.workload('a')\ndef mine(t, how: http.HTTPMethod): pass", "how: .* a Literal"),
        ("@zcube.workload('a')\ndef mine(t, n: int = 0.5): pass", "the default of n, 0.5, does not suit"),
    ],
)
def test_a_mistake_in_the_file_exits_2_and_shows_its_line(tmp_path, text, message):
    done = zcube_in_process("fabric", "zcube", "--plugin", plugin(tmp_path, text))
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert re.search(message, done.stderr), done.stderr


def test_a_missing_file_and_a_name_in_two_files_are_refused(tmp_path):
    with pytest.raises(zcube.InputError, match=r"absent\.py: No such file"):
        zcube.fabric("zcube", plugins=tmp_path / "absent.py")
    files = [plugin(tmp_path, f"zcube.scheduler('same')(lambda candidate: {n})", f"{n}.py") for n in (1, 2)]
    with pytest.raises(zcube.InputError, match="both define the scheduler 'same'"):
        zcube.fabric("zcube", plugins=files)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_file_from_windows_works_and_its_prints_stay_out_of_the_json(tmp_path, encoding):
    _, file = every_kind(tmp_path)
    file.write_bytes((file.read_text() + "print('é')\n").replace("\n", "\r\n").encode(encoding))
    done = zcube_in_process("fabric", "ring", "--plugin", file, "--json")
    assert json.loads(done.stdout)["switches"] == 4


def test_two_files_each_get_their_own_helper_of_the_same_name(tmp_path):
    for count in (2, 4):
        (folder := tmp_path / str(count)).mkdir()
        (folder / "sizes.py").write_text(f"USUAL = {count}")
        text = EVERY_KIND.replace("switches=4", "switches=sizes.USUAL")
        assert zcube.fabric("ring", plugins=plugin(folder, text))["switches"] == count


def test_a_helper_is_new_in_every_run_wherever_it_is_imported(tmp_path, monkeypatch):
    text = """
    import early

    @zcube.workload("counted")
    def counted(traffic):
        import late

        late.calls.append(early.SIZE)
        traffic.send(0, 9, sum(late.calls))
    """
    (tmp_path / "late.py").write_text("calls = []")
    (tmp_path / "early.py").write_text("SIZE = 1000")
    monkeypatch.setitem(sys.modules, "early", callers := types.SimpleNamespace(SIZE=5))
    scenario = {"engine": "fluid", "fabrics": {"z": "zcube", "r": "roft"}, "workload": {"type": "counted"}}
    zcube.run(scenario, out=tmp_path / "out", plugins=plugin(tmp_path, text))
    assert list(zcube.load(tmp_path / "out").transfers["bytes"]) == [1000, 1000]
    assert sys.modules["early"] is callers


def test_a_scenario_cannot_name_a_file_to_run(tmp_path):
    plugin(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')")
    for line in ("plugins: [mine.py]", "policy: mine.py:f", "policy: 'user:f'", "scheduler: mine.py"):
        (tmp_path / "s.yaml").write_text(f"fabrics: {{a: zcube}}\nworkload: {{type: incast}}\n{line}")
        assert zcube_in_process("run", "s.yaml", "--engine", "fluid", cwd=tmp_path).returncode == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_an_installed_package_adds_names_and_a_broken_one_stops_nothing(tmp_path):
    scenario, _ = every_kind(tmp_path / "site")
    (info := tmp_path / "site/my_idea-1.2.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-idea\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[zcube.plugins]\nmine = mine\nbroken = nowhere\n")
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path}
    done = zcube_command("run", scenario, "--out", "out", "--json", **installed)
    assert "The installed plug-in broken raised ModuleNotFoundError" in done.stderr
    assert {entry["package"] for entry in json.loads(done.stdout)["plugins"]} == {"my-idea==1.2"}
    assert zcube_command("rerun", "out", "--out", "again", **installed).returncode == 0
    with pytest.raises(zcube.InputError, match=r"the package my-idea==1\.2; install it"):
        zcube.rerun(tmp_path / "out", out=tmp_path / "elsewhere")


@pytest.mark.slow
def test_a_script_may_decorate_its_own_functions_and_its_results_hold_them(tmp_path):
    every_kind(tmp_path)
    sweep = "zcube.sweep('scenario.yaml', {'workloads.mine.factor': [1, 2]}, out='out', seeds=1, jobs=2)"
    (tmp_path / "mine.py").rename(script := tmp_path / "script.py")
    script.write_text(f"{script.read_text()}\nif __name__ == '__main__':\n    assert not {sweep}['failures']\n")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    script.unlink()
    (tmp_path / "sizes.py").unlink()
    assert zcube.rerun(tmp_path / "out", out=tmp_path / "again", trust=True)["same"]


@pytest.mark.slow
def test_dask_workers_need_none_of_the_files(tmp_path):
    scenario, file = every_kind(tmp_path / "mine")
    with ExitStack() as stack:
        address, *_ = start_cluster(stack, tmp_path)
        options = {"seeds": 1, "plugins": file, "policy": {"zcube": f"{file}:both_ways"}}
        vary = {"workloads.mine.factor": [1, 2]}
        assert zcube.sweep(scenario, vary, out=tmp_path / "far", scheduler=address, **options)["finished"] == 2
        zcube.sweep(scenario, vary, out=tmp_path / "near", **options)
        assert read_csv(tmp_path / "far/sweep.csv") == read_csv(tmp_path / "near/sweep.csv")

        # These workers are on this machine, so take the files away once a point has been packed.
        stack.enter_context(using_plugins(file))
        loaded = load_scenario(scenario, {"workloads.mine": {"type": "incast", "senders": 2}})
        packed = task.pack(make_archive(loaded, {}, tmp_path), make_jobs(loaded), [], True)
        shutil.rmtree(tmp_path / "mine")
        ((_, files),) = stack.enter_context(dask_workers(address, Progress())).each(task.run_packed, [(0, packed)])
        assert json.loads(files["summary.json"])["fabrics"]["ring"]["policy"] == "both-ways"


@pytest.mark.slow
def test_capacity_takes_a_topology_and_a_scheduler_in_its_workers(tmp_path):
    _, file = every_kind(tmp_path)
    settings = {"fabrics": {"ring": "ring,switches=2,scheduler=highest"}}
    found = zcube.capacity(
        small_scenario(tmp_path), settings=settings, out=tmp_path / "out", seeds=1, jobs=2, plugins=file
    )
    assert found["fabrics"]["ring"]["requests_per_s"] > 0
    assert (tmp_path / "out/plugins/mine.py").read_text() == file.read_text()

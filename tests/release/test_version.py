"""The version says which code is running."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

import zcube
from tests.helpers import zcube_in_process
from tests.release.sources import commit_all, copy_sources, make_links
from zcube.version import source_version, version


@pytest.fixture
def tree(tmp_path):
    return copy_sources(tmp_path / "clone")


def test_a_clone_reports_its_present_commit(tree):
    command = [sys.executable, "-c", "from zcube.version import version; print(version())"]
    for _ in range(2):
        commit = commit_all(tree)
        found = Version(subprocess.check_output(command, cwd=tree, text=True))
        assert found.local == f"g{commit}"
        assert found > Version("0.1.0")


def test_every_edit_gives_another_version(tree):
    commit = commit_all(tree)
    versions = [source_version(tree)]
    for name in ("testbed/new.py", "testbed/new.py", "testbed/errors.py", "scenarios/builtin/incast.csv"):
        with (tree / name).open("a") as file:
            file.write("\n")
        versions.append(source_version(tree))
    (tree / "scenarios/builtin/incast.csv").unlink()
    versions.append(source_version(tree))
    assert len(set(versions)) == 6
    assert all(f"+g{commit}.edited." in found for found in versions[1:])


def test_links_results_and_documents_leave_the_version_as_it_is(tree):
    commit_all(tree)
    before = source_version(tree)
    make_links(tree)
    (tree / "README.md").write_text("Edited")
    (tree / "scenarios/results/run").mkdir(parents=True)
    (tree / "scenarios/results/run/scenario.yaml").write_text("seed: 1")
    assert source_version(tree) == before


def test_asking_for_the_version_writes_nothing_into_git(tree):
    def git_files():
        return {path: path.stat().st_mtime_ns for path in (tree / ".git").rglob("*")}

    commit = commit_all(tree)
    os.utime(tree / "setup.py", (1, 1))
    os.utime(tree / "testbed/errors.py", (1, 1))  # a plain `git status` would now rewrite the index
    before = git_files()
    assert source_version(tree).endswith(commit)
    assert git_files() == before


def test_without_its_own_repository_or_without_git_the_version_is_a_hash_of_the_code(tree, monkeypatch):
    plain = source_version(tree)
    assert re.fullmatch(r"source\.h[0-9a-f]{10}", Version(plain).local)
    assert Version(plain) > Version("0.1.0")

    commit_all(tree.parent)
    assert source_version(tree) == plain
    monkeypatch.setenv("GIT_DIR", str(tree.parent / ".git"))
    assert source_version(tree) == plain

    commit_all(tree)
    monkeypatch.setenv("PATH", "/nonexistent")
    assert source_version(tree) == plain
    (tree / "testbed/errors.py").write_text("")
    assert source_version(tree) != plain


@pytest.mark.usefixtures("inputs")
def test_the_command_results_and_plans_have_the_same_version():
    assert zcube_in_process("--version").stdout == f"zcube-testbed {version()}\n"
    zcube.run("tiny.yaml", engine="fluid", fabrics="zcube", settings={"workload.senders": "all"}, out="out")
    assert json.loads(Path("out/summary.json").read_text())["versions"]["zcube-testbed"] == version()
    assert zcube.plan("zcube,gpus=8,per_switch=4", out="new-plan")["version"] == version()


@pytest.mark.usefixtures("inputs")
def test_a_dask_worker_with_other_code_is_refused(scheduler, monkeypatch):
    zcube_in_process("--version")  # our side imports the real function now; the worker imports it when it is asked
    monkeypatch.setattr("zcube.version.version", lambda: "0.2.0.dev0+gother")
    with pytest.raises(
        zcube.MachineError, match=re.escape(f"has zcube-testbed 0.2.0.dev0+gother; install {version()}")
    ):
        zcube.sweep("tiny.yaml", {}, engine="fluid", seeds=1, out="out", scheduler=scheduler)

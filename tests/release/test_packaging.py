"""Builds the sdist and the wheel, installs the wheel, and runs it outside the clone."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest
from packaging.requirements import Requirement

from tests.helpers import ROOT
from tests.release.sources import INSIDE_ZCUBE, commit_all, copy_sources, make_links


class Built(NamedTuple):
    tree: Path
    commit: str
    sources: set[str]  # the files in the folders that are installed
    wheel: Path


def call(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(tree, kind, out):
    """Calls the build backend as pip does, but with this environment's setuptools, so that nothing is downloaded."""
    call(
        tree, sys.executable, "-P", "-c", f"import setuptools.build_meta as backend; backend.build_{kind}({str(out)!r})"
    )
    (file,) = out.iterdir()
    return file


def wheel_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return sorted(name for name in archive.namelist() if ".dist-info/" not in name)


def link_requirements(distribution, site_packages, extras=()):
    """Links what a distribution requires, and nothing else, from this environment into another.

    A library that the product imports but does not declare is then missing there, as it would be after a download.
    """
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.marker and not any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            continue
        required = importlib.metadata.distribution(requirement.name)
        assert requirement.specifier.contains(required.version, prereleases=True)
        names = {file.parts[0] for file in required.files} - {"..", "__pycache__"}
        missing = [name for name in names if not (site_packages / name).is_symlink()]
        for name in missing:
            (site_packages / name).symlink_to(required.locate_file(name))
        if missing:
            link_requirements(required, site_packages, requirement.extras)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A wheel from a developer's clone, which has the links, and files that an earlier build left."""
    folder = tmp_path_factory.mktemp("built")
    tree = copy_sources(folder / "clone")
    sources = {path.relative_to(tree).as_posix() for path in tree.glob("*/**/*") if path.is_file()}
    commit = commit_all(tree)
    make_links(tree)
    for stale in ("build/lib/traffic/old.py", "build/lib/zcube/old.py", "zcube_testbed.egg-info/SOURCES.txt"):
        (tree / stale).parent.mkdir(parents=True)
        (tree / stale).write_text("build/lib/zcube/old.py\n")
    return Built(tree, commit, sources, build(tree, "wheel", folder / "dist"))


def test_the_wheel_has_every_source_and_data_file_inside_zcube_and_nothing_else(built):
    """If a new kind of data file is missing, add it to DATA_FILES in zcube/version.py."""
    expected = [f"zcube/{name}" if name.startswith(INSIDE_ZCUBE) else name for name in built.sources]
    assert wheel_files(built.wheel) == sorted(expected)
    assert f"+g{built.commit}-" in built.wheel.name


def test_the_sdist_builds_the_same_wheel_without_git_or_links(built, tmp_path):
    with tarfile.open(build(built.tree, "sdist", tmp_path / "sdist")) as archive:
        names = {member.name.partition("/")[2] for member in archive if not member.isdir()}
    assert {name for name in names if "/" in name and ".egg-info/" not in name} == built.sources
    call(tmp_path, "tar", "--extract", "--file", archive.name)
    (unpacked,) = tmp_path.glob("zcube*")
    wheel = build(unpacked, "wheel", tmp_path / "wheel")
    assert wheel.name == built.wheel.name
    assert wheel_files(wheel) == wheel_files(built.wheel)


def test_the_installed_wheel_works_outside_the_clone(built, tmp_path):
    commit_all(tmp_path)  # the user's own repository, whose commit is not our version
    venv.create(tmp_path / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "--disable-pip-version-check"]
    call(tmp_path, *pip, "install", "--no-index", "--no-deps", "--no-compile", built.wheel)
    (site_packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (installed,) = importlib.metadata.distributions(path=[str(site_packages)])
    link_requirements(installed, site_packages)

    def zcube(line):
        return call(tmp_path, "venv/bin/zcube", *line.split())

    assert call(tmp_path, "venv/bin/python", "-c", "import zcube; print(zcube.__file__)").startswith(str(site_packages))
    assert zcube("--version").endswith(f"+g{built.commit}\n")
    summary = json.loads(zcube("run kv-burst --engine fluid --set workload.requests=8 --fabric zcube --out run --json"))
    assert summary["fabrics"]["zcube"]["completed"] == 16
    assert summary["versions"]["zcube-testbed"].endswith(f"+g{built.commit}")
    zcube("plan zcube --out plan")
    zcube("lab start collisions lab --student ada")
    zcube("lab new own")
    for file in ("run/report.html", "plan/plan.html", "lab/README.md", "lab/cure.py", "own/key/answers.yaml.j2"):
        assert (tmp_path / file).is_file()


@pytest.mark.integration
@pytest.mark.slow
def test_a_wheel_that_pip_builds_from_the_repository_runs_the_demo_with_real_packets(tmp_path):
    call(tmp_path, sys.executable, "-m", "venv", "venv")
    call(tmp_path, "venv/bin/pip", "wheel", "--quiet", "--no-deps", f"git+file://{ROOT}")
    (wheel,) = tmp_path.glob("*.whl")
    call(tmp_path, "venv/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", wheel)
    summary = json.loads(call(tmp_path, "venv/bin/zcube", "run", "kv-burst", "--set", "workload.requests=16", "--json"))
    assert [fabric["transfers"] for fabric in summary["fabrics"].values()] == [32] * 3
    assert [fabric["completed"] for fabric in summary["fabrics"].values()] == [32] * 3
    assert len(list(tmp_path.glob("results/*/report.html"))) == 1
    for arguments in ("plan zcube", "run moe --engine fluid --fabric torus", "lab start collisions lab", "schema"):
        call(tmp_path, "venv/bin/zcube", *arguments.split())
    assert (tmp_path / "lab/README.md").exists()

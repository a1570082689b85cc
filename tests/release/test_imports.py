"""The testbed takes one import name, and does not disturb other projects."""

import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import zcube


@pytest.fixture
def project(tmp_path):
    """A user's folder, whose modules have the names of our top-level folders."""
    for name in ("traffic.py", "testbed.py", "controllers/__init__.py", "scenarios/__init__.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("OWNER = 'the user'\n")
    return tmp_path


def python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("command", [[Path(sys.executable).with_name("zcube")], ["-m", "zcube"]], ids=["script", "-m"])
def test_the_command_works_beside_a_users_modules(project, command):
    assert json.loads(python(project, *command, "route", "zcube", "g0", "g9", "--json"))["dst"] == "g9"


def test_a_program_can_use_both_the_testbed_and_its_own_modules(project):
    program = """
import zcube
print(zcube.run("incast", engine="fluid", fabrics="zcube", out="out")["status"])
import controllers, scenarios, testbed, traffic
print({module.OWNER for module in (controllers, scenarios, testbed, traffic)})
"""
    assert python(project, "-c", program).splitlines() == ["complete", "{'the user'}"]


def test_a_results_folder_named_zcube_does_not_hide_the_package(tmp_path):
    """This needs an environment that scripts/setup made, or an install that is not editable."""
    (tmp_path / "zcube").mkdir()
    assert python(tmp_path, "-c", "import zcube; print(zcube.fabric('zcube')['gpus'])") == "32\n"


def test_our_folders_are_not_installed_under_their_own_names(tmp_path):
    program = "import importlib.util, sys; print([name for name in sys.argv[1:] if importlib.util.find_spec(name)])"
    assert python(tmp_path, "-c", program, "traffic", "testbed", "controllers", "scenarios", "benchmarks") == "[]\n"


def test_pytest_works_in_another_project_and_loads_only_the_plugin(project):
    (project / "test_mine.py").write_text("""
import sys
import traffic

def test_mine(pytestconfig):
    assert traffic.OWNER == "the user"
    assert pytestconfig.pluginmanager.has_plugin("zcube")
    assert {name for name in sys.modules if name.startswith("zcube")} == {"zcube", "zcube.pytest_plugin"}
""")
    assert "1 passed" in python(project, "-m", "pytest")


def test_the_plugin_imports_no_other_library(tmp_path):
    program = """
import sys, pytest
before = set(sys.modules)
import zcube.pytest_plugin
print(sorted(name for name in set(sys.modules) - before if name.partition(".")[0] not in sys.stdlib_module_names))
"""
    assert python(tmp_path, "-c", program) == "['zcube', 'zcube.pytest_plugin']\n"


def test_public_names_are_listed_and_no_module_hides_one():
    assert set(zcube.__all__) <= set(dir(zcube))
    assert set(zcube.__all__).isdisjoint(module.name for module in pkgutil.iter_modules(zcube.__path__))
    assert [getattr(zcube, name).__name__ for name in zcube.__all__] == zcube.__all__
    assert not hasattr(zcube, "rnu")

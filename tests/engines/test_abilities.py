"""Checks and warnings come from what an engine says that it can do."""

import re

import pytest

import zcube
from tests.helpers import ROOT, zcube_in_process
from zcube.engines import registry
from zcube.engines.fluid import FluidEngine
from zcube.engines.registry import ENGINES, check_jobs, check_size
from zcube.results.summary import Abilities
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fabrics import build_fabric
from zcube.version import FOLDERS


@pytest.mark.parametrize(("gpus", "advice"), [(256, "use --engine linux"), (8192, "use fewer")])
def test_a_fabric_too_large_names_an_engine_with_real_packets_that_can_do_it(gpus, advice):
    with pytest.raises(zcube.MachineError, match=f"{advice}$"):
        check_size(ENGINES["ovs"], build_fabric(f"zcube,gpus={gpus}"))


def test_only_a_command_that_has_the_fluid_engine_advises_it(tmp_path):
    run = zcube_in_process("run", "kv-burst", "--set", "cluster.gpus=8192", "--set", "fabrics={z: zcube}", cwd=tmp_path)
    shell = zcube_in_process("shell", "zcube,gpus=8192")
    assert run.stderr.endswith("not 8,192; use fewer, or use --engine fluid\n")
    assert shell.stderr.endswith("not 8,192; use fewer\n")


def test_only_engines_with_real_packets_ask_for_privileges(monkeypatch):
    def refuse():
        raise zcube.MachineError("no namespaces")

    monkeypatch.setattr(registry, "check_privileges", refuse)
    jobs = by_label(make_jobs(load_scenario("incast"))).values()
    check_jobs(ENGINES["fluid"], jobs)
    with pytest.raises(zcube.MachineError, match="no namespaces"):
        check_jobs(ENGINES["ovs"], jobs)


def test_a_sweep_warns_once_that_the_engine_has_no_pfc(tmp_path):
    swept = zcube.sweep("pfc-victim", {"cluster.nic": ["200G", "400G"]}, seeds=1, engine="fluid", out=tmp_path)
    (warning,) = swept["remarks"]
    assert "The fluid engine does not model PFC" in warning
    assert "--engine ovs, linux or roce" in warning
    assert warning in (tmp_path / "sweep.html").read_text()


def test_no_code_compares_an_engines_name():
    names = "|".join(ENGINES)
    comparison = re.compile(rf"""(?<!platform )([!=]=| in) \(?["']({names})["']""")
    files = [file for folder in FOLDERS for kind in ("*.py", "*.j2") for file in (ROOT / folder).rglob(kind)]
    assert len(files) > 100
    assert [file.name for file in files if comparison.search(file.read_text())] == []


def test_a_misspelt_ability_is_refused():
    class Misspelt(FluidEngine):
        abilities = Abilities(queue=True)

    with pytest.raises(TypeError, match="the ability queue"):
        Misspelt("mine")

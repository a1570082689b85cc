"""Checks and warnings come from what an engine says that it can do."""

import os
import re

import pytest

import zcube
from tests.helpers import ROOT
from zcube.engines.fluid import FluidEngine
from zcube.engines.registry import ENGINES, check_jobs, check_size
from zcube.results.summary import Abilities
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fabrics import build_fabric
from zcube.version import FOLDERS


@pytest.mark.parametrize(
    ("engine", "gpus", "able"), [("ovs", 256, "linux"), ("ovs", 4096, "fluid"), ("linux", 4096, "fluid")]
)
def test_a_fabric_too_large_names_the_engine_that_can_do_it(engine, gpus, able):
    with pytest.raises(zcube.MachineError, match=f"use --engine {able}"):
        check_size(ENGINES[engine], build_fabric(f"zcube,gpus={gpus}"))


def test_only_engines_that_need_root_ask_for_it(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    jobs = by_label(make_jobs(load_scenario("incast"))).values()
    check_jobs(ENGINES["fluid"], jobs)
    with pytest.raises(zcube.MachineError, match=r"needs root.*sudo"):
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

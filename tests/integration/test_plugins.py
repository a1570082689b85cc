"""Plug-ins, weights and longer paths with real packets."""

import pytest

import zcube
from tests.helpers import flows_scenario, zcube_command
from tests.plugins.files import EXAMPLE, every_kind

pytestmark = pytest.mark.integration

SMALL_SCALE = {"scale": {"rate": 10000, "stretch": 30}}


def assert_same_bytes_as_on_fluid(folder, scenario, engine, **options):
    for name in ("fluid", engine):
        summary = zcube.run(scenario, engine=name, out=folder / name, **options)
        assert all(fabric["completed"] == fabric["transfers"] for fabric in summary["fabrics"].values())
    modelled, real = zcube.load(folder / "fluid"), zcube.load(folder / engine)
    assert list(real.transfers["ports"]) == list(modelled.transfers["ports"])
    most = modelled.ports["bytes"].max()
    assert list(real.ports["bytes"]) == pytest.approx(list(modelled.ports["bytes"]), rel=0.05, abs=0.01 * most)
    return real


@pytest.mark.parametrize("engine", ["ovs", pytest.param("linux", marks=pytest.mark.slow)])
def test_one_file_of_every_kind_runs_with_real_packets(tmp_path, engine):
    scenario, file = every_kind(tmp_path)
    real = assert_same_bytes_as_on_fluid(tmp_path, scenario, engine, plugins=file, settings=SMALL_SCALE, fabrics="ring")
    assert "g0>s1>s4>s3>s2>g2" in real.transfers["paths"].str.cat(sep=" ").split()
    assert set(real.transfers.query("workload == 'caches'")["dst"]) == {"g7"}
    use = real.link_use.merge(real.ports, on="port", suffixes=("", "_mean"))
    counted = (use["load"] * use["rate_bps"] / 8 * (use["end_s"] - use["start_s"])).sum()
    assert counted == pytest.approx(real.ports["bytes"].sum(), rel=0.02)


@pytest.mark.parametrize("engine", ["linux", pytest.param("ovs", marks=pytest.mark.slow)])
def test_detours_are_taken_by_real_packets(tmp_path, engine):
    rows = [f"0,{4 * a + b},{4 * b + a},500MB" for a in range(4) for b in range(4) if a != b]
    settings = "cluster: {gpus: 16, gpus_per_server: 4}\nfabrics: {z: 'zcube,per_switch=4,policy=detour'}"
    real = assert_same_bytes_as_on_fluid(
        tmp_path, flows_scenario(tmp_path, rows, settings), engine, settings=SMALL_SCALE
    )
    assert any(path.count("leaf") == 3 for paths in real.transfers["paths"] for path in paths.split())


def test_the_shell_and_a_network_take_a_topology():
    done = zcube_command("shell", "dragonfly,gpus=8,gpus_per_server=1", "--plugin", EXAMPLE, input="trace g0 g2\n")
    assert "g0 → s1 → s3 → g2" in done.stdout, done.stdout + done.stderr
    with zcube.Network("dragonfly,gpus=8,gpus_per_server=1", engine="linux", plugins=[EXAMPLE]) as network:
        assert all(path["delivered"] and path["as_planned"] for path in network.trace(1, 7))


@pytest.mark.slow
def test_a_plan_of_a_topology_boots_without_its_file(tmp_path):
    zcube.plan("dragonfly,gpus=8,gpus_per_server=2,cables=1", out=tmp_path / "plan", plugins=EXAMPLE)
    assert zcube_command("prove", tmp_path / "plan").returncode == 0

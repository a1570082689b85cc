"""No command loses earlier results or its own input."""

import json
import os
import shutil
import subprocess

import pytest

import zcube
from tests.helpers import flows_scenario, skip_outside_ci, zcube_in_process
from tests.output.folders import COMMANDS, TWO_FABRICS, contents, leftovers
from zcube.engines.fluid import FluidEngine
from zcube.results.folder import ResultsWriter
from zcube.results.reader import read_results
from zcube.studies.sweeps import task
from zcube.testbed.emulation import syscalls
from zcube.testbed.io.folder_lock import locked


@pytest.fixture
def scenario(tmp_path):
    return flows_scenario(tmp_path, ["0,g0,g9,1GB"], TWO_FABRICS)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    zcube.run(flows_scenario(folder, ["0,g0,g9,1GB"], TWO_FABRICS), out=folder / "out")
    return folder / "out"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def command(name, out, cwd, *more):
    return zcube_in_process(*COMMANDS[name].split(), *more, *([out] if name == "lab" else ["--out", out]), cwd=cwd)


def interrupt_second_call(monkeypatch, owner, name):
    original, calls = getattr(owner, name), []

    def interrupted(*arguments):
        calls.append(name)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_folder_that_another_command_is_writing_is_refused(scenario, tmp_path, name):
    (tmp_path / "busy").mkdir()
    with locked(tmp_path / "busy"):
        done = command(name, "busy", tmp_path)
    assert done.returncode == 2
    assert "another zcube command is writing to busy" in done.stderr


def test_a_run_in_progress_can_be_shown(out):
    (out / "report.html").unlink()
    with locked(out):
        done = zcube_in_process("report", out)
    assert "Completion times" in done.stdout
    assert not (out / "report.html").exists()


def test_an_interrupted_overwrite_keeps_the_old_results_and_puts_the_new_ones_beside_them(scenario, out, monkeypatch):
    before = contents(out)
    interrupt_second_call(monkeypatch, FluidEngine, "run")
    with pytest.raises(KeyboardInterrupt):
        zcube.run(scenario, out=out, seed=2, overwrite=True)
    assert contents(out) == before
    kept = read_results(out.with_name("out-unfinished")).summary
    assert kept.status == "interrupted"
    assert list(kept.fabrics) == ["a"]
    assert leftovers(out.parent) == []


def test_a_run_interrupted_as_it_writes_is_whole_and_only_the_same_run_may_replace_it(scenario, tmp_path, monkeypatch):
    interrupt_second_call(monkeypatch, ResultsWriter, "write_fabric")
    with pytest.raises(KeyboardInterrupt):
        zcube.run(scenario, out=tmp_path / "out")
    assert list(read_results(tmp_path / "out").rows) == ["a", "b"]
    with pytest.raises(zcube.InputError, match="holds earlier results"):
        zcube.run(scenario, out=tmp_path / "out", seed=2)
    assert zcube.run(scenario, out=tmp_path / "out")["status"] == "complete"


def test_an_interrupted_sweep_keeps_the_earlier_tables_and_its_finished_points(scenario, tmp_path, monkeypatch):
    out = tmp_path / "out"
    zcube.sweep(scenario, {"cluster.nic": ["100G"]}, seeds=1, out=out)
    before = contents(out)
    interrupt_second_call(monkeypatch, task, "run_packed")
    with pytest.raises(KeyboardInterrupt):
        zcube.sweep(scenario, {"cluster.nic": ["200G", "400G"]}, seeds=1, out=out)
    assert before.items() < contents(out).items()
    assert len(list((out / "points").iterdir())) == 2


def test_a_run_does_not_replace_its_own_inputs(scenario, out):
    zcube.run(out / "scenario.yaml", out=out, overwrite=True)  # it is written again as it was
    before = contents(out)
    with pytest.raises(zcube.InputError, match=r"scenario\.yaml is an input, and would be lost"):
        zcube.run(out / "scenario.yaml", out=out, seed=2, overwrite=True)
    with pytest.raises(zcube.InputError, match=r"transfers\.csv is an input"):
        zcube.run(scenario, out=out, settings={"workload.file": out / "b/transfers.csv"}, overwrite=True)
    assert contents(out) == before


def test_an_export_does_not_replace_its_own_inputs(scenario, tmp_path):
    zcube.export("zcube", "cables", out=tmp_path / "cables.csv")
    before = contents(tmp_path)
    custom = f"custom,file={tmp_path}/cables.csv"
    for source, name in ((scenario, "scenario.yaml"), (scenario, "flows.csv"), (custom, "cables.csv")):
        with pytest.raises(zcube.InputError, match=f"{name} is an input"):
            zcube.export(source, "hpcc", out=tmp_path / name, overwrite=True)
    assert contents(tmp_path) == before


def test_a_plan_keeps_its_own_edited_site_and_does_not_replace_its_cable_list(tmp_path):
    zcube.plan("zcube", out=tmp_path)
    (site := tmp_path / "site.yaml").write_text("rack_kw: 61  # agreed with facilities\n")
    assert zcube.plan("zcube", out=tmp_path, site=site, overwrite=True)["site"]["rack_kw"] == 61
    before = contents(tmp_path)
    assert b"facilities" in before["site.yaml"]
    with pytest.raises(zcube.InputError, match=r"site\.yaml is an input"):
        zcube.plan("zcube", out=tmp_path, site=site, settings={"rack_kw": 70}, overwrite=True)
    with pytest.raises(zcube.InputError, match=r"cables\.csv is an input"):
        zcube.plan("zcube", out=tmp_path, against=f"custom,file={tmp_path}/cables.csv", overwrite=True)
    assert contents(tmp_path) == before


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    # A private mount namespace hides the mount from the integration tests, which watch the machine's.
    try:
        syscalls.unshare(syscalls.CLONE_NEWNS)
    except OSError:
        skip_outside_ci("mounting a tmpfs needs root")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", disk], check=True)


def leave_free(disk, free_bytes):
    (disk / "filler").unlink(missing_ok=True)
    status = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(max(0, status.f_bavail * status.f_frsize - free_bytes)))


@pytest.mark.parametrize("name", ["run", "sweep", "plan", pytest.param("claims", marks=pytest.mark.slow)])
def test_a_full_disk_is_named_and_loses_nothing(scenario, tmp_path, small_disk, name):
    out = small_disk / "out"
    assert command(name, out, tmp_path).returncode == 0
    before = contents(out)
    for free_bytes in (0, 8192):
        leave_free(small_disk, free_bytes)
        done = command(name, out, tmp_path, *(["--seeds", "2"] if name == "sweep" else []))
        assert done.returncode == 3
        assert f"{out}: No space left on device; nothing that was there has been lost" in done.stderr
        assert contents(out) == before
        assert sorted(os.listdir(small_disk)) == ["filler", "out"]
        assert leftovers(small_disk) == []


def test_a_mount_point_can_be_the_folder(scenario, small_disk):
    zcube.run(scenario, out=small_disk)
    zcube.run(scenario, out=small_disk, fabrics=["b"], overwrite=True)
    assert sorted(os.listdir(small_disk)) == ["b", "inputs", "report.html", "scenario.yaml", "summary.json"]
    assert list(json.loads((small_disk / "summary.json").read_text())["fabrics"]) == ["b"]

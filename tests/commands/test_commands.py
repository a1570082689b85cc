import json
import os
import re

import pytest

import zcube
from tests.helpers import flows_scenario, zcube_command, zcube_in_process
from zcube.scenarios.loader import builtin_names


def test_the_public_names():
    classes = "Candidate InputError MachineError Network PathOption Results RoutingRequest Topology Traffic ZCubeError"
    functions = "capacity claims compare export fabric inspect load plan policy prove rerun route run scheduler search"
    assert zcube.__all__ == f"{classes} {functions} sweep topology validate verify workload".split()


def test_fabric_counts_switches_links_and_hops():
    facts = json.loads(zcube_command("fabric", "zcube,gpus=32,per_switch=8", "--json").stdout)
    assert facts["gpus"] == 32
    assert facts["switches"] == 8
    assert facts["links"] == 80
    assert facts["max_switch_hops"] == 2
    assert facts["mean_path_links"] == pytest.approx((13 * 2 + 18 * 3) / 31)
    assert "12 switches" in zcube_command("fabric", "roft,gpus=32,per_leaf=4").stdout


def test_route_shows_paths_and_links():
    facts = json.loads(zcube_command("route", "zcube,gpus=32,per_switch=8", "g0", "21", "--json").stdout)
    assert facts["paths"] == [["g0", "leaf1", "leaf6", "g21"], ["g0", "leaf2", "leaf3", "g21"]]
    assert facts["links"][1][0] == {"from": "g0", "from_port": 1, "to": "leaf2", "to_port": 1, "rate_bps": 200e9}
    assert "NVLink" in zcube_command("route", "zcube", "g0", "g1").stdout


def test_run_prints_only_the_summary_with_json_and_never_reuses_a_folder(tmp_path):
    for _ in range(2):
        done = zcube_in_process(
            "run", "incast", "--engine", "fluid", "--fabric", "roft", "--seed", 7, "--json", cwd=tmp_path
        )
    folders = sorted((tmp_path / "results").iterdir())
    assert len(folders) == 2
    summary = json.loads(done.stdout)
    assert summary == json.loads((folders[-1] / "summary.json").read_text())
    assert summary["seed"] == 7
    assert list(summary["fabrics"]) == ["roft"]


def test_report_is_rebuilt_from_the_folder_alone(tmp_path):
    zcube.run("ecmp-collision", engine="fluid", out=tmp_path / "a")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    (moved / "report.html").unlink()
    assert "zcube finished soonest" in zcube_in_process("report", moved).stdout
    page = (moved / "report.html").read_text()
    assert page.count('class="topology"') == 3
    assert not re.search(r'(src|href)="(?!#|data:)', page)

    (moved / "roft/ports.csv").write_text("case\nmain\n")
    damaged = zcube_in_process("report", moved)
    assert damaged.returncode == 2
    assert "changed or damaged" in damaged.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("fabric zcube,gpus=30,per_switch=8", 2, "gpus=24 or 32"),
        ("route zcube g0 g32", 2, "no GPU 'g32'"),
        ("run kv-burst --set workload.lod=1", 2, "did you mean 'load'"),
        ("run kv-burst --set cluster.nic=400ms", 2, "not a rate"),
        ("run kv-burst --set load", 2, "KEY=VALUE"),
        ("run kv-burst --fabric rofd", 2, "did you mean 'roft'"),
        ("run kv-burst --set fabrics.zcub.cables=2", 2, "did you mean 'zcube'"),
        ("run ~nobody-here/x.yaml", 2, "no such file"),
        ("run kv-burst --sed 1", 2, "--seed"),
        ("run absent.yaml", 2, "absent.yaml: no such file"),
        ("run kv-burst-1024 --engine ovs", 3, "use --engine linux"),
        ("shell zcube --engine fluid", 2, "ovs or linux"),
        ("report .", 2, "summary.json"),
    ],
)
def test_an_error_is_one_line_with_its_status_and_leaves_nothing(tmp_path, arguments, status, message):
    done = zcube_command(*arguments.split(), cwd=tmp_path)
    assert done.returncode == status
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_inspect_tells_files_apart_and_gives_units(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g9,1GB"])
    (tmp_path / "trace").write_text('{"timestamp": 0, "input_length": 10}\n{"timestamp": 2500, "input_length": 30}')
    for file, expected in (
        (tmp_path / "trace", "2 requests over 2.5 s"),
        (tmp_path / "trace", "'timestamp', in milliseconds"),
        (tmp_path / "flows.csv", "at least 10 GPUs"),
        (scenario, "per_leaf: 4"),
        ("glm-5", "100,152 bytes a token"),
    ):
        assert expected in zcube_in_process("inspect", file).stdout


def test_output_works_on_a_terminal_that_has_only_ascii():
    done = zcube_command("route", "zcube", "g0", "g9", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert "leaf4" in done.stdout


def test_debug_shows_the_traceback():
    assert "Traceback" in zcube_command("fabric", "cube", "--debug").stderr


def test_help_names_every_built_in_scenario():
    text = "".join(zcube_command("run", "--help").stdout.split())
    assert [name for name in builtin_names() if name not in text] == []

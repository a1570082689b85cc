"""The settings of workload `program` and of `sender: mooncake`. The integration tests run them."""

import pytest

import zcube
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.emulation.account import callers_account
from zcube.testbed.errors import InputError
from zcube.traffic.workloads.program.results import ProgramTimes, compare_times


def scenario(workload, **top):
    return {"fabrics": {"z": "zcube"}, "workload": workload, **top}


def program(**keys):
    return scenario({"type": "program", **keys})


def loaded(document):
    return make_jobs(load_scenario(document))["main"]["z"].workloads[0].workload


def test_a_command_is_split_as_a_shell_would_and_the_file_stays_one_word(tmp_path):
    (file := tmp_path / "my $(prog).sh").write_text("")
    workload = loaded(program(file=file, command="bash {file} 'two words' $HOME", gpus=["G7", 2]))
    assert workload.command == ("bash", str(file), "two words", "$HOME")
    assert workload.gpus == (7, 2)
    assert loaded(program(command=["sleep", 1])).gpus == tuple(range(32))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (program(), "give a `command`, or a Python `file`"),
        (program(command="bash {file}"), "give the `file`"),
        (program(file="absent.py"), "no such file"),
        (program(file=__file__, command="true"), "say how to run"),
        (program(command="echo 'open"), "no closing quotation"),
        (program(command="make && ./run"), "no shell runs the command"),
        (program(command=["bash", {"file": None}]), "put quotes round"),
        (program(command="true", gpus=8), "list the GPUs"),
        (program(command="true", gpus="2"), "list the GPUs"),
        (program(command="true", gpus="g1,1"), "named twice"),
        (program(command="true", gpus="g32"), "no GPU 'g32'"),
        (program(command="true") | {"cluster": {"gpus": 1024}}, "at most 512"),
        (program(command="true") | {"engine": "fluid"}, "has them, on ovs or linux$"),
        (program(command="true") | {"scale": {"rate": 20_000, "stretch": 10}}, "set only scale.rate"),
        (program(command="true") | {"congestion_control": "dcqcn"}, "cannot pace a program"),
        (scenario({"type": "kv-burst", "sender": "all"}), "write senders: all"),
        (scenario({"type": "kv-burst", "sender": "moncake"}), "did you mean 'mooncake'"),
        (scenario({"type": "kv-burst", "sender": "mooncake"}, events=[{"at_s": 0, "down": "leaf1"}]), "another path"),
        (scenario(None, workloads={"a": {"type": "incast"}, "b": {"type": "program", "command": "true"}}), "alone"),
        (scenario(None, workloads={"a": {"type": "incast"}, "b": {"type": "kv-burst", "sender": "mooncake"}}), "alone"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(tmp_path, document, message):
    with pytest.raises(InputError, match=message):
        zcube.run(document, out=tmp_path / "out", trust=True)
    assert not (tmp_path / "out").exists()


def test_no_command_runs_a_scenarios_program_without_trust(tmp_path):
    document = program(command=["touch", str(tmp_path / "ran")])
    with pytest.raises(InputError, match=r"would run .touch .*--trust$"):
        zcube.run(document, out=tmp_path / "run")
    with pytest.raises(InputError, match="--trust"):
        zcube.sweep(document, {"cluster.nic": ["100G"]}, out=tmp_path / "sweep")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("uid", "home"), [(65534, "/nonexistent"), (54321, "/root")])
def test_under_sudo_a_program_is_the_users_even_if_the_account_is_not_listed(monkeypatch, uid, home):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    for name, value in {"SUDO_UID": uid, "SUDO_GID": uid, "HOME": "/root"}.items():
        monkeypatch.setenv(name, str(value))
    environment, options = callers_account()
    assert (options["user"], options["group"]) == (uid, uid)
    assert 0 not in options["extra_groups"]
    assert environment["HOME"] == home


@pytest.mark.parametrize("uid", ["", "student"])
def test_a_sudo_uid_that_is_no_number_is_not_sudo(monkeypatch, uid):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.setenv("SUDO_UID", uid)
    assert callers_account().options == {}


def test_no_fabric_wins_while_another_that_was_mostly_idle_ended_sooner():
    def took(wall_s, time_s):
        return ProgramTimes(ranks=2, succeeded=2, wall_s=wall_s, mean_wall_s=wall_s, time_s=time_s)

    busy = {"a": took(4, 0.4), "b": took(8, 0.8)}
    assert compare_times(busy).ranking.winners == ["a"]
    ranking, finding = compare_times(busy | {"c": took(3, None)})[:2]
    assert ranking.winners == []
    assert finding.startswith("No comparison: on c the links were idle")

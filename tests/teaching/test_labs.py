import re
import shutil
import subprocess
import sys

import pytest

import zcube
from tests.helpers import ROOT, read_csv, zcube_in_process
from tests.manual.pages import blocks_of, follow
from tests.teaching.course import SECRET, checked, edit, hints, secret_file, solved, started
from zcube.teaching.catalogue import NAMES, built_in
from zcube.teaching.students import student_from_secret
from zcube.testbed.fabrics import build_fabric

RELEASED = ROOT / "tests/teaching/released"


def labs(names=NAMES):
    return [pytest.param(name, marks=[pytest.mark.integration] if name == "routing" else []) for name in names]


def variant_of(name, student):
    return built_in(name).variant(built_in(name).seed(student_from_secret(student, SECRET)))


@pytest.mark.parametrize("name", labs())
def test_a_students_key_earns_every_point(tmp_path, name):
    result = checked(name, solved(name, "ada", tmp_path))
    assert set(hints(result)) == {None}
    assert result["score"] == result["out_of"] == 100
    assert result["student"] == "ada"


@pytest.mark.slow
@pytest.mark.parametrize("name", labs())
def test_the_starter_earns_nothing(tmp_path, name):
    result = checked(name, started(name, "ada", tmp_path))
    assert result["score"] == 0
    assert all(re.match("You|With your|In your", hint) for hint in hints(result))


@pytest.mark.slow
@pytest.mark.parametrize("name", labs())
def test_each_key_passes_for_its_student_and_fails_for_the_next(tmp_path, name):
    students, secret = ["s1", "s2", "s3", "s4"], secret_file(tmp_path)
    for student, other in zip(students, students[1:] + students[:1], strict=True):
        key = solved(name, student, tmp_path / student)
        assert checked(name, key, "--secret", secret)["score"] == 100
        assert not checked(name, key, "--secret", secret, "--student", other)["passed"]


@pytest.mark.parametrize("name", labs(NAMES[:5]))
def test_a_lab_started_under_the_last_release_still_checks(name):
    result = checked(name, RELEASED / name)
    assert set(hints(result)) == {None}
    assert result["score"] == result["out_of"] == 3


def test_the_answers_in_the_clone_fail_for_a_student():
    assert checked("wiring", RELEASED / "wiring", "--student", "ada")["score"] == 0


def test_a_students_variant_is_the_same_in_every_release():
    """A change here would fail work that students have already begun."""
    assert student_from_secret("ada", SECRET).code == "QH6Q-KUJV-IIE5"
    assert variant_of("wiring", "ada").switches(16, 4)[:2] == [(41, 48), (44, 48)]
    assert variant_of("routing", "ada").address((3, 1)) == "172.28.187.116"
    assert variant_of("collisions", "ada").reserved[:2] == ("leaf1-eth12", "leaf2-eth11")
    assert variant_of("repair", "ada").fixes[:2] == ["swap leaf5:6 leaf5:2", "swap leaf3:10 leaf7:11"]


@pytest.mark.parametrize("name", ["wiring", "routing", "collisions", "repair"])
def test_no_two_students_of_a_large_class_get_the_same_variant(name):
    lab = built_in(name)
    assert len({repr(lab.variant(lab.seed(student_from_secret(f"s{n}", SECRET)))) for n in range(200)}) == 200


@pytest.mark.parametrize(
    ("name", "edits", "expected"),
    [
        (
            "wiring",
            [("wiring.py", "g % m", "g % k"), ("wiring.py", "3 * n", "2 * n")],
            [
                "Your switches_of(4, 32, 8) returned (9, 2), but the switch of port 0",
                None,
                "roft_switches(32, 8) returned 8",
            ],
        ),
        (
            "collisions",
            [
                ("avoidable.csv", "g18", "g17"),
                ("avoidable.csv", "g27", "g9"),
                ("unavoidable.csv", "0,g24,g0,10GB", ""),
                ("cure.py", "sum(path.loads)", "path.loads[0]"),
            ],
            ["shares a NIC", "takes 2.00 times", "shares a link"],
        ),
        (
            "repair",
            [
                ("answers.yaml", "leaf3:6", "leaf3:5"),
                ("answers.yaml", "[g0, leaf2, leaf3, leaf4, g8]", "g0 → leaf2 → leaf4 → g8"),
                ("answers.yaml", "zcube,gpus=32,per_switch=8", "roft,nic_ports=2"),
            ],
            ["but that cable was right", "no link between leaf2 and leaf4", "g0 cannot reach g8 when leaf1 is down"],
        ),
        (
            "pauses",
            [("answers.yaml", "leaf8-eth4", "leaf1-eth8"), ("answers.yaml", "g11, g13", "g8, g13")],
            ["You answered leaf1-eth8, but it is not the root", None, "a victim too"],
        ),
        pytest.param(
            "routing",
            [("app.py", "K + 1 + g % M", "K + 1 + g // K")],
            [None, "from g0 to 10.0.0.2, which is g1, went", None],
            marks=[pytest.mark.integration, pytest.mark.slow],
        ),
    ],
)
def test_a_plausible_wrong_answer_gets_a_hint_that_names_the_fault(tmp_path, name, edits, expected):
    shutil.copytree(RELEASED / name, tmp_path, dirs_exist_ok=True)
    for file, old, new in edits:
        edit(tmp_path / file, old, new)
    for hint, part in zip(hints(checked(name, tmp_path)), expected, strict=True):
        assert hint is None if part is None else part in hint


def test_every_students_fabric_in_the_routing_lab_has_zcubes_two_paths(tmp_path):
    """The handout says so, and the check takes its paths from the fabric."""
    for number in range(12):
        cables = started("routing", f"s{number}", tmp_path / str(number)) / "cables.csv"
        for dst in range(1, 9):
            paths = zcube.route(f"custom,file={cables},gpus_per_server=1", 0, dst)["paths"]
            assert list(map(len, paths)) == [4, 4]


def test_every_cluster_of_the_repair_lab_has_a_zcube_within_its_limits():
    for cluster in {variant_of("repair", f"s{number}").cluster for number in range(300)}:
        fabric = build_fabric(f"zcube,{cluster.settings},per_switch={cluster.per_switch}")
        assert len(fabric.switches) <= cluster.most_switches
        assert max(map(fabric.capacity_bps, fabric.switch_nodes)) <= cluster.switch_gbps * 1e9


def test_some_right_fixes_earn_some_points_and_no_hint_gives_the_rest_away(tmp_path):
    work, last = solved("repair", "ada", tmp_path), variant_of("repair", "ada").fixes[-1]
    edit(work / "answers.yaml", f"  - {last}\n", "")
    fixes = checked("repair", work)["checks"][0]
    assert 0 < fixes["score"] < fixes["out_of"]
    assert "leaf" not in fixes["hint"]


def test_the_probes_and_the_lights_show_every_mistake(tmp_path):
    for number in range(5):
        work, variant = started("repair", f"s{number}", tmp_path / str(number)), variant_of("repair", f"s{number}")
        probes = (work / "probes.txt").read_text()
        lights = dict(line.split(": ") for line in (work / "lights.txt").read_text().splitlines())
        at_gpus, at_leaves, moved, missing = variant.mistakes
        for port in (*at_gpus.swap, *at_leaves.swap):
            leaf, number = port.split("-eth")
            (now,) = [far for near, far in variant.plan.items() if near == (leaf, number)]
            assert f"arrived at {now.device}\n" in probes or f" → {now.device}, lost" in probes
        assert str(moved.to) in lights[moved.move.split("-")[0]].split()
        assert missing.unplug.split("-eth")[1] not in lights[missing.unplug.split("-")[0]].split()
        assert not (work / "dumps").exists()


def test_the_logs_questions_can_be_answered_by_the_handouts_rule(tmp_path):
    log = read_csv(started("pauses", "ada", tmp_path) / "log.csv")

    def root(pause):
        for other in log:
            overlap = min(float(pause["end_us"]), float(other["end_us"])) - max(
                float(pause["start_us"]), float(other["start_us"])
            )
            if other["port"] == pause["waited_for"] and overlap > 0:
                return root(other)
        return pause["waited_for"]

    asked = variant_of("pauses", "ada").asked
    assert [root(log[number]) for number, _ in asked] == [expected for _, expected in asked]
    assert "root" not in log[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        (r"kmin: \w+", "kmin: 10kB", "would mark the short burst"),
        (r"increase_timer_us: \d+", "increase_timer_us: 5", "cannot go below"),
        (r"  rai:", "  rhai: 1G\n  rai:", "sets rhai"),
        (r"kmin: \w+\n(.*\n)  kmax: \w+", r"kmin: 9MB\n\1  kmax: 18MB", "the mean queue is"),
    ],
)
def test_a_tuning_must_keep_the_limits(tmp_path, old, new, hint):
    file = solved("dcqcn", "ada", tmp_path) / "scenario.yaml"
    file.write_text(re.sub(old, new, file.read_text()))
    assert hint in hints(checked("dcqcn", file.parent))[-1]


@pytest.mark.slow
def test_a_fabric_must_be_both_cheap_and_fast(tmp_path):
    file, variant = solved("budget", "ada", tmp_path) / "answers.yaml", variant_of("budget", "ada")
    right = file.read_text()
    cheapest, most_expensive = variant.trials[0].spec, variant.trials[-1].spec
    one_switch = f"clos,{variant.cluster.settings},per_leaf={variant.cluster.gpus}"
    for spec, hint in ((cheapest, "but its P99 TTFT"), (most_expensive, "but the budget"), (one_switch, "on sale")):
        file.write_text(right.replace(variant.answer.spec, spec))
        assert hint in hints(checked("budget", file.parent))[-1]


@pytest.mark.slow
@pytest.mark.parametrize("student", [None, "ada"])
@pytest.mark.parametrize("name", NAMES)
def test_a_handouts_commands_run(tmp_path, name, student):
    handout = (started(name, student, tmp_path) / "README.md").read_text()
    if name == "wiring":  # its commands come after the step that writes the formulas
        main = "".join((tmp_path / "wiring.py").read_text().partition("if __name__")[1:])
        (tmp_path / "wiring.py").write_text((RELEASED / "wiring/wiring.py").read_text() + main)
    follow(blocks_of(handout), tmp_path)
    assert not re.search(r"\{[{%]|None", handout)


def test_the_first_labs_program_makes_a_fabric(tmp_path):
    main = "".join((started("wiring", "ada", tmp_path / "work") / "wiring.py").read_text().partition("if __name__")[1:])
    script = (solved("wiring", "ada", tmp_path / "key") / "wiring.py").read_text() + main
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "2.60000 links" in zcube_in_process("fabric", "custom,file=cables.csv", cwd=tmp_path).stdout

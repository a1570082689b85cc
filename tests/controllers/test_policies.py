import json
import threading

import pytest

import zcube
from tests.helpers import flows_scenario, read_csv, zcube_command

ROFT = "fabrics: {r: 'roft,per_leaf=4'}"


def run(tmp_path, scenario="ecmp-collision", **options):
    summary = zcube.run(scenario, engine="fluid", out=tmp_path / "out", overwrite=True, **options)
    return {
        label: (fabric, read_csv(tmp_path / "out" / label / "transfers.csv"))
        for label, fabric in summary["fabrics"].items()
    }


@pytest.mark.parametrize("policy", ["spray", "adaptive"])
def test_better_balancing_cures_ecmp_collisions_on_both_fat_trees(tmp_path, policy):
    assert run(tmp_path)["roft"][0]["slowdown"] > 1.2
    assert [fabric["slowdown"] for fabric, _ in run(tmp_path, policy=policy).values()] == pytest.approx([1, 1, 1])


def test_spraying_uses_every_path_once(tmp_path):
    _, rows = run(tmp_path, policy="spray")["roft-bonded"]
    assert {(len(row["ports"].split()), len(set(row["ports"].split()))) for row in rows} == {(16, 16)}


def test_more_queue_pairs_collide_less_and_each_fabric_may_have_its_own_number(tmp_path):
    fabrics = {str(count): f"roft,per_leaf=4,queue_pairs={count}" for count in (1, 8, 200)}
    results = run(tmp_path, settings={"fabrics": fabrics})
    assert [len(rows[0]["paths"].split()) for _, rows in results.values()] == [1, 8, 200]
    assert results["1"][0]["slowdown"] > results["8"][0]["slowdown"] > results["200"][0]["slowdown"]


def test_strict_shortest_keeps_to_a_shared_switch_at_half_the_rate(tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g8,10GB", "1,g0,g9,10GB"], "fabrics: {z: 'zcube,policy=shortest'}")
    _, rows = run(tmp_path, scenario)["z"]
    assert [(set(row["paths"].split()), float(row["completion_s"])) for row in rows] == [
        ({"g0>leaf1>g8"}, 0.4),
        ({"g0>leaf1>leaf4>g9", "g0>leaf2>leaf3>g9"}, 0.2),
    ]


def test_a_users_function_sees_the_load_and_its_choice_is_taken(tmp_path):
    def follow_the_crowd(request):
        return max(request.paths, key=lambda path: (path.loads[1], path.ports))

    scenario = flows_scenario(tmp_path, ["0,g0,g9,10GB", "0,g8,g18,10GB"], ROFT)
    fabric, rows = run(tmp_path, scenario, policy={"r": follow_the_crowd})["r"]
    assert fabric["policy"] == "user:follow_the_crowd"
    assert fabric["slowdown"] == pytest.approx(2)
    assert {row["ports"].split(">")[1] for row in rows} == {"leaf1-eth8"}
    assert "policy: user:follow_the_crowd" in (tmp_path / "out/scenario.yaml").read_text()


def test_a_function_in_a_file_starts_each_run_from_the_same_state_and_cannot_spoil_json(tmp_path):
    (tmp_path / "helper.py").write_text("import itertools\nturns = itertools.count()\n")
    code = "import functools, helper\n@functools.cache\ndef same(x): return x\n"
    code += "def choose(request):\n    turn = same(next(helper.turns))\n    print(turn)\n"
    (tmp_path / "mine.py").write_text(code + "    return [request.paths[turn % 3 % len(request.paths)]]\n")
    settings = ["--set", "fabrics={a: roft, b: roft, c: roft}", "--policy", "mine.py:choose", "--policy", "c=spray"]
    done = zcube_command("run", "incast", "--engine", "fluid", "--json", "--out", "out", *settings, cwd=tmp_path)
    policies = [fabric["policy"] for fabric in json.loads(done.stdout)["fabrics"].values()]
    assert policies == ["user:choose", "user:choose", "spray"]
    assert read_csv(tmp_path / "out/a/transfers.csv") == read_csv(tmp_path / "out/b/transfers.csv")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def choose(request): return None", "returned None; return one of request.paths"),
        ("def choose(request): return []", "returned \\[\\]"),
        ("def choose(request): return 0", "returned 0"),
        ("def choose(request):\n    while True: yield request.paths[0]", "1 to 1,024"),
        ("def choose(request):\n    return 1 / 0", "g0 → g9, raised ZeroDivisionError at line 2"),
        ("def choose(request): inner()\ndef inner():\n    [][0]", "IndexError at line 3"),
        ("def choose(request): raise SystemExit", "raised SystemExit"),
        ("def chose(request): pass", "no function 'choose'; did you mean 'chose'"),
        ("def choose(:", "SyntaxError"),
    ],
)
def test_a_users_mistake_is_named(tmp_path, body, message):
    (tmp_path / "mine.py").write_text(body)
    with pytest.raises(zcube.InputError, match=message):
        run(tmp_path, policy=f"{tmp_path}/mine.py:choose")
    assert not (tmp_path / "out").exists()


def test_a_function_that_cannot_be_copied_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(zcube.InputError, match="cannot be copied"):
        run(tmp_path, policy=lambda request: lock and request.paths)


@pytest.mark.parametrize("key", ["policy", "fabrics.roft.policy"])
def test_a_scenario_never_runs_code(tmp_path, key):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(zcube.InputError, match="looks like code"):
        run(tmp_path, settings={key: f"{tmp_path}/mine.py:choose"})
    assert not (tmp_path / "ran").exists()


def test_a_policy_that_does_not_fit_the_fabric_names_those_that_do(tmp_path):
    with pytest.raises(zcube.InputError, match=r"fabrics.roft: .* does not route a roft; choose from ecmp, spray"):
        run(tmp_path, policy="shortest")


def test_route_shows_a_policys_paths_round_a_failure():
    assert zcube.route("zcube", 0, 8, policy="shortest")["paths"] == [["g0", "leaf1", "g8"]]
    assert zcube.route("zcube", 0, 9, down=["g0-eth0"])["paths"] == [["g0", "leaf2", "leaf3", "g9"]]
    assert "cut off" in zcube_command("route", "roft", 0, 9, "--down", "leaf1").stdout

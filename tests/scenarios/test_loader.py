import re

import pytest

from zcube.runner.loading import load_runnable
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import builtin_names, load_scenario
from zcube.testbed.errors import InputError

MINIMAL = "fabrics: {a: zcube}\nworkload: {type: kv-burst}\n"


def load(tmp_path, text, encoding="utf-8", **overrides):
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    return load_runnable(tmp_path / "mine.yaml", overrides)


@pytest.mark.parametrize(
    "name", sorted({*builtin_names()} - {"dcqcn", "miswired", "training", "moe", "moe-switchless"})
)
def test_every_built_in_scenario_loads_and_compares_both_fat_trees_unless_it_varies_something_else(name):
    scenario = load_scenario(name)
    assert scenario.name == name
    for jobs in make_jobs(scenario).values():
        assert {job.fabric.kind for job in jobs.values()} == {"zcube", "roft"}
        assert list(jobs) == ["zcube", "roft", "roft-bonded"] or name in ("pfc-victim", "placement", "transports")


def test_the_largest_scenario_has_every_prefill_gpu_sending():
    (jobs,) = make_jobs(load_scenario("kv-burst-1024")).values()
    transfers = [transfer for _, transfer in jobs["zcube"].workloads[0].workload.starts]
    assert len(transfers) >= 2000
    assert {transfer.src for transfer in transfers} == set(range(512))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MINIMAL, "utf-8-sig"),
        (MINIMAL.replace("\n", "\r\n"), "utf-16"),
        ("Fabrics: {a: {Type: ZCube}}\nWORKLOAD: {type: KV-Burst}", "ascii"),
    ],
)
def test_the_way_a_file_was_saved_does_not_change_what_is_read(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == load(tmp_path, MINIMAL)


def test_yaml_does_not_guess_types(tmp_path):
    scenario = load(tmp_path, "name: no\nseed: 010\nfabrics: {on: zcube, 1.10: roft}\nworkload: {type: kv-burst}")
    assert scenario.name == "no"
    assert scenario.seed == 10
    assert list(scenario.fabrics) == ["on", "1.10"]


def test_overrides_reach_into_blocks_specs_and_lists(tmp_path):
    overrides = {"cluster.gpus": "64", "fabrics.a.per_switch": "8", "workload.senders": "[all, rank0]", "scale.rate": 9}
    scenario = load(tmp_path, MINIMAL, **overrides)
    assert scenario.fabrics["a"].gpus == 64
    assert scenario.fabrics["a"].per_switch == 8
    assert scenario.workload.senders == ("all", "rank0")
    assert scenario.scale.rate == 9


def test_an_override_changes_one_fabric_even_if_another_is_its_alias(tmp_path):
    text = "fabrics: {a: &z {type: zcube, per_switch: 8}, b: *z, c: {<<: *z, cables: 2}}\nworkload: {type: kv-burst}"
    scenario = load(tmp_path, text, **{"fabrics.a.per_switch": 4})
    assert [shape.per_switch for shape in scenario.fabrics.values()] == [4, 8, 8]
    assert [shape.cables for shape in scenario.fabrics.values()] == [None, None, 2]


def test_null_restores_a_default_or_drops_a_fabric(tmp_path):
    text = "seed: 5\nfabrics: {a: zcube, b: roft}\nworkload: {type: kv-burst}"
    scenario = load(tmp_path, text, **{"seed": "null", "fabrics.b": "null", "workload.load": "null"})
    assert scenario.seed == 1
    assert list(scenario.fabrics) == ["a"]
    assert scenario.workload.load == 0.5
    with pytest.raises(InputError, match="did you mean 'workload'"):
        load(tmp_path, text, worklod="null")


def test_a_path_is_relative_to_the_scenario_file_but_in_an_override_to_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir("/")
    text = "fabrics: {a: zcube}\nworkload: {type: flows, file: f.csv}"
    assert load(tmp_path, text).workload.file == tmp_path / "f.csv"
    assert str(load(tmp_path, text, **{"workload.file": "g.csv"}).workload.file) == "/g.csv"


ALIAS_BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{last}'] * 9)}]\n" for last, name in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "sead: 1", "unknown key 'sead'; did you mean 'seed'?"),
        (MINIMAL + "cluster: {nic: 400GB}", "cluster.nic: '400GB' is not a rate"),
        (MINIMAL + "cluster: 32", "cluster: expected keys and values"),
        (MINIMAL + "format: 2", "reads format 1, not 2"),
        (MINIMAL + "engine: fluids", "did you mean 'fluid'"),
        (MINIMAL + "workload: {type: flows}", "line 3: 'workload' is given twice"),
        (MINIMAL + "cluster:\n\tgpus: 4", "line 4: not valid YAML"),
        ("fabrics: {a: zcube}", "workload: is missing"),
        (
            "fabrics: {a: zcube}\nworkload: {type: kv-burst, lod: 1}",
            "workload: unknown key 'lod'; did you mean 'load'?",
        ),
        ("fabrics: {a: {type: roft, per_switch: 4}}", "fabrics: a: unknown key 'per_switch'"),
        (MINIMAL.replace("zcube", "{type: roft, gpus: 64}"), "set cluster.gpus instead"),
        ("fabrics: {../a: zcube}", "cannot name a folder"),
        ("fabrics: {summary.json: zcube}", "cannot name a folder"),
        ("fabrics: {a: zcube, A: roft}", "differ only in case"),
        ("", "a scenario is a YAML mapping"),
        pytest.param(ALIAS_BOMB, "check its aliases", id="alias bomb"),
        pytest.param("a: " + "[" * 2000, "nests over", id="deep nesting"),
    ],
)
def test_a_wrong_scenario_gets_one_line_with_the_file_and_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=r"\A[^\n]*mine.yaml: [^\n]*" + re.escape(message) + r"[^\n]*\Z"):
        load(tmp_path, text)


def test_an_unknown_built_in_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'kv-burst'"):
        load_scenario("kv_burst")

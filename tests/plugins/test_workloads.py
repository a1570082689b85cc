"""Workloads that a plug-in's function plays."""

import re

import pytest

import zcube
from tests.helpers import ROOT, read_csv, zcube_in_process
from tests.plugins.files import plugin

(PING_PONG,) = [
    block
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    if "@zcube.workload" in block
]


def scenario(workload):
    return {"engine": "fluid", "fabrics": {"z": "zcube", "r": "roft"}, "workload": workload}


def test_the_manuals_example_waits_for_each_transfer_and_its_results_open_without_it(tmp_path):
    given = scenario({"type": "ping-pong", "size": "1GB", "rounds": 3})
    zcube.run(given, out=tmp_path / "out", plugins=plugin(tmp_path, PING_PONG))
    results = zcube.load(tmp_path / "out")
    assert list(results.transfers.query("fabric == 'z'")["start_s"]) == pytest.approx([0.02 * n for n in range(6)])
    assert results.summary["fabrics"]["z"]["recorded"] == {"round_trip_s": pytest.approx(0.04)}
    assert "round_trip_s" in zcube_in_process("report", tmp_path / "out").stdout


def test_a_sweep_plots_what_it_records(tmp_path):
    options = {"out": tmp_path / "out", "seeds": 1, "fabrics": "z", "plugins": plugin(tmp_path, PING_PONG)}
    found = zcube.sweep(scenario({"type": "ping-pong"}), {"workload.size": ["1GB", "2GB"]}, **options)
    assert [float(row["recorded.round_trip_s"]) for row in read_csv(tmp_path / "out/sweep.csv")] == [0.04, 0.08]
    assert "figures/recorded.round_trip_s.pdf" in found["figures"]


def test_every_fabric_gets_the_same_draws_and_another_seed_gives_others(tmp_path):
    text = """
    @zcube.workload("drawn")
    def drawn(traffic):
        for gpu in range(8):
            traffic.send(gpu, traffic.random.randrange(8, 32), 1e6, at_s=traffic.random.random())
    """
    drawn = []
    for seed in (1, 2):
        zcube.run(scenario({"type": "drawn"}), seed=seed, out=tmp_path / f"{seed}", plugins=plugin(tmp_path, text))
        drawn.append(zcube.load(tmp_path / f"{seed}").transfers.groupby("fabric")["start_s"].agg(list))
    assert drawn[0]["z"] == drawn[0]["r"] != drawn[1]["z"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "sent nothing"),
        ("traffic.send(0, 0, 1)", r"at line 4: g0 sends to itself.*traffic.send\(0, 0, 1\)"),
        ("traffic.send(0, 99, 1)", "there is no GPU '99'"),
        ("traffic.send(0, 9, 0)", "must be above zero"),
        ("traffic.send(0, 9, 1, at_s=-1)", "at_s is -1"),
        ("traffic.send(0, 9, 1, then=print())\n    traffic.record('a b', 1)", "a name has letters"),
        ("traffic.send(0, 9, 1, then=lambda x: 1)", "at line 4: then is .* needs no argument"),
        ("traffic.send(0, 9, 1, then=lambda: [][0])", "the workload bad raised IndexError at line 4"),
    ],
)
def test_a_mistake_is_named(tmp_path, body, message):
    file = plugin(tmp_path, f"@zcube.workload('bad')\ndef bad(traffic):\n    {body}")
    with pytest.raises(zcube.InputError, match=message):
        zcube.run(scenario({"type": "bad"}), out=tmp_path / "out", plugins=file)


def test_every_kind_of_default_is_the_same_on_each_fabric_and_in_a_rerun(tmp_path, monkeypatch):
    text = """
    import math
    from pathlib import Path

    @zcube.workload("defaults")
    def defaults(traffic, pairs=[(0, 9), (1, 17)], sizes={9: 5, 17: 7}, most=math.inf, pick=min, file: Path = "n.txt"):
        src, dst = pairs.pop()
        traffic.send(src, dst, pick(most, sizes[dst] * int(file.read_text())))
    """
    monkeypatch.chdir(tmp_path)
    (tmp_path / "n.txt").write_text("1000")
    zcube.run(scenario({"type": "defaults"}), out="out", plugins=plugin(tmp_path, text))
    assert list(zcube.load("out").transfers["bytes"]) == [7000, 7000]
    zcube.run(scenario({"type": "defaults", "most": 10}), out="limited", plugins="mine.py")
    assert list(zcube.load("limited").transfers["bytes"]) == [10, 10]
    (tmp_path / "n.txt").unlink()
    assert zcube.rerun("out", out="again", trust=True)["same"]

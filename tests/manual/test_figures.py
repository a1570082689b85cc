"""Checks that the manual's diagrams are current, and that their lines are the fabric's cables and paths."""

import re
from collections import Counter
from itertools import pairwise
from xml.etree import ElementTree

import pytest

import zcube
from figures import wiring
from figures.catalogue import FIGURES, FOLDER
from figures.runs import paths_in, results_of
from tests.browser import chromium
from tests.helpers import ROOT, read_csv, zcube_command
from tests.manual.pages import blocks_of

PRIMER = (ROOT / "docs/primer.md").read_text()


def lines_in(figure, style):
    """The nodes at the two ends of each line of a style. They are found by position, as a reader finds them."""
    picture = ElementTree.parse(FOLDER / f"{figure}.svg")

    def node_at(point):
        x, y = map(float, point.split(","))
        touched = []
        for box in picture.findall("{*}rect[@data-node]"):
            left, top, width, height = (float(box.get(key)) for key in ("x", "y", "width", "height"))
            if left - 0.2 <= x <= left + width + 0.2 and top - 0.2 <= y <= top + height + 0.2:
                touched.append(box.get("data-node"))
        assert len(touched) == 1, point
        return touched[0]

    lines = [line for line in picture.findall("{*}polyline") if style in line.get("class").split()]
    return [(node_at(points[0]), node_at(points[-1])) for points in (line.get("points").split() for line in lines)]


def links_of(paths):
    return [link for path in paths for link in pairwise(path)]


@pytest.mark.parametrize("name", FIGURES)
def test_the_committed_diagram_is_what_the_code_draws(name):
    committed = (FOLDER / f"{name}.svg").read_text(encoding="utf-8")
    assert committed == FIGURES[name]().svg(), "run: .venv/bin/python -m figures"


def test_the_primer_shows_every_diagram_with_alt_text():
    shown = re.findall(r"!\[[^\]]{20,}\]\(figures/(.*?)\.svg\)", PRIMER)
    assert sorted(shown) == sorted(FIGURES)
    assert sorted(path.stem for path in FOLDER.glob("*.svg")) == sorted(FIGURES)


@pytest.mark.parametrize(("figure", "spec"), [("roft", wiring.ROFT), ("zcube-wiring", wiring.ZCUBE)])
def test_the_drawn_cables_are_the_exported_ones(tmp_path, figure, spec):
    zcube.export(spec, format="cables", out=tmp_path / "cables.csv")
    cables = [(row["a_device"], row["b_device"]) for row in read_csv(tmp_path / "cables.csv")]
    assert sorted(map(sorted, lines_in(figure, "cable"))) == sorted(map(sorted, cables))


def test_the_drawn_paths_are_the_routing_policys():
    assert lines_in("zcube-paths", "path") == links_of(zcube.route(wiring.ZCUBE, "g0", "g21")["paths"])
    assert lines_in("roft", "path") == links_of(zcube.route(wiring.ROFT, "g0", "g21")["paths"][:1])


def test_the_collision_is_the_one_that_the_primer_works_through():
    uplinks = Counter(far for near, far in lines_in("ecmp-collision", "path") if near == "leaf1")
    assert uplinks == {"spine1": 3, "spine3": 1, "spine4": 4}


def test_the_transpose_shows_every_path_over_its_link():
    with results_of("transpose", "fluid", "zcube") as results:
        paths = [path for cell in results.transfers["paths"] for path in paths_in(cell)]
    sharing = [path for path in paths if path[1:3] == ["leaf1", "leaf2"]]
    assert len(sharing) == 7
    assert lines_in("transpose", "path") == links_of(sharing)


def test_the_victim_is_paused_for_a_root_that_it_never_crosses():
    assert lines_in("pfc", "root") == [("leaf7", "g31")]
    assert {("g2", "leaf2"), ("leaf2", "leaf7")} <= set(lines_in("pfc", "paused"))
    assert ("leaf7", "g23") in set(lines_in("pfc", "path")) - set(lines_in("pfc", "paused"))


def test_the_primers_table_is_what_its_command_prints(tmp_path):
    (table,) = (block.text for block in blocks_of(PRIMER) if "vs fastest" in block.text)
    printed = zcube_command("run", "kv-burst", "--engine", "fluid", "--out", tmp_path / "out").stdout
    assert " ".join(table.split()) in " ".join(printed.split())


def test_the_primer_keeps_the_headings_that_the_labs_handouts_link_to():
    assert re.findall(r"^## (.*)", PRIMER, re.MULTILINE) == [
        "Prefill, decode and the KV cache",
        "Rails and fat-trees",
        "Why hashes collide",
        "ZCube's wiring and two paths",
        "PFC and DCQCN",
        "How to read a result",
    ]


def test_no_text_overlaps_other_text_or_leaves_its_picture():
    find_clashes = """() => {
        const frame = document.querySelector("svg").viewBox.baseVal;
        const texts = [...document.querySelectorAll("text")].map(text => [text.textContent, text.getBBox()]);
        const meet = (a, b) =>
            a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < 0.8 * Math.min(a.height, b.height);
        return texts
            .filter(([, a]) => a.x < 0 || a.x + a.width > frame.width || texts.some(([, b]) => a !== b && meet(a, b)))
            .map(([words]) => words);
    }"""
    with chromium() as browser:
        page = browser.new_page()
        for name in FIGURES:
            page.goto((FOLDER / f"{name}.svg").as_uri())
            assert page.evaluate(find_clashes) == [], name

"""Replays in Chromium, used as a reader would."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

import zcube
from tests.browser import HOSTILE, chromium, serving, watched_page
from tests.helpers import ROOT, flows_scenario, zcube_in_process
from zcube.testbed.io.units import format_size

STORED_RUNS = sorted(folder.name for folder in (ROOT / "tests/formats").glob("[0-9]*"))
VICTIM_FLOWS = [*(f"0,g{src},g31,20MB" for src in (0, 1, 3, 8, 9, 11, 16, 17)), "0.001,g2,g23,20MB"]
VICTIM_FABRICS = """
fabrics: {roft: {type: roft, per_leaf: 4}, zcube: {type: zcube, per_switch: 8}}
congestion_control: none
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


def open_replay(page, folder, file=None):
    file = file or folder.with_suffix(".html")
    done = zcube_in_process("view", folder, "--save", file, "--overwrite")
    assert done.returncode == 0, done.stderr
    page.goto(file.as_uri())
    expect(page.locator(".shape").first).to_be_visible()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_root_and_a_victim_can_be_found_from_the_page_alone(page, tmp_path):
    summary = zcube.run(flows_scenario(tmp_path, VICTIM_FLOWS, VICTIM_FABRICS), engine="roce", out=tmp_path / "out")
    run = summary["fabrics"]["zcube"]["cases"]["main"]
    open_replay(page, tmp_path / "out")
    details, panel = page.locator("#details"), page.locator(".panel").nth(1)
    expect(page.locator(".mark.pause")).to_have_count(0)

    page.locator("#story li", has_text="VICTIM").last.get_by_role("button").first.click()
    expect(details).to_contain_text("Transfer g2 → g23")
    assert (run["pfc"]["victims"][0]["src"], run["pfc"]["victims"][0]["dst"]) == ("g2", "g23")
    expect(details).to_contain_text(re.compile(r"because of ROOT leaf[78]-eth8 → g31, which it never crosses"))
    expect(details).to_contain_text("g2 → leaf2 → leaf7 → g23")
    expect(panel.locator(".flag.victim text")).to_have_text(["VICTIM g2"])
    expect(panel.locator(".mark.pause").first).to_be_visible()

    panel.locator(".flag.root").first.click()
    expect(details.locator("h2")).to_contain_text(f"Port {run['pfc']['roots'][0]['port']} → g31")
    expect(details).to_contain_text(f"set off {run['pfc']['roots'][0]['pauses']:,} pauses")
    users = details.locator("p", has_text="Who is in it").get_by_role("button")
    expect(users).to_have_text([f"g{src} → g31" for src in (0, 1, 3, 8, 9, 11, 16, 17)])

    page.get_by_role("button", name="Worst queue").click()
    peak = format_size(max(fabric["peak_queue_bytes"] for fabric in summary["fabrics"].values()))
    expect(details).to_contain_text(f"The queue's peak was {peak}")
    expect(page.locator("#story")).to_contain_text(re.compile(f"Deepest queue: [^,]*, {peak}"))
    page.get_by_role("button", name="First pause").click()
    expect(details).to_contain_text(re.compile(r"paused \d+% of the time"))


def test_a_failure_is_plain_to_see_and_both_fabrics_share_the_clock(page, tmp_path):
    zcube.run("leaf-failure", engine="fluid", out=tmp_path / "out")
    open_replay(page, tmp_path / "out")
    first, second = page.locator(".panel").all()
    expect(page.locator(".shape.dead")).to_have_count(0)
    expect(page.get_by_role("button", name="First pause")).to_be_disabled()
    page.get_by_role("button", name="Failure").click()
    expect(page.locator("#time")).to_have_text("1.100 of 2.900 s")
    expect(first.locator(".shape.dead text")).to_have_text(["leaf1"])
    expect(second.locator(".shape.dead text")).to_have_text(["leaf1", "g0", "g8", "g16", "g24"])

    page.locator("#scrub").fill("600")
    ends = [centre(first.locator(f".shape[data-name={name}]")) for name in ("g0", "leaf2")]
    page.mouse.click(*((a + b) / 2 for a, b in zip(*ends, strict=True)))
    expect(page.locator("#details")).to_contain_text("Port g0-eth1 → leaf2")
    expect(page.locator("#details")).to_contain_text("100% of 200 Gb/s")

    page.locator("#filter").fill("cut off")
    expect(page.locator("#transfers td button")).to_have_count(8)
    page.locator("#speed").select_option("8")
    page.get_by_role("button", name="Failure").click()
    page.keyboard.press("Space")
    expect(page.locator("#time")).to_have_text("2.900 of 2.900 s")
    expect(page.locator("#play")).to_have_text("Play")


def test_names_stay_text_in_a_served_replay_and_in_the_copy_that_it_saves(browser, page, tmp_path):
    name = f"</script>{HOSTILE}"
    scenario = flows_scenario(tmp_path, ["0,g0,g9,1GB"], f"name: '{name}'\nfabrics: {{'{HOSTILE}': zcube, b: roft}}")
    zcube.run(scenario, engine="fluid", out=tmp_path / "out")
    with serving("view", tmp_path / "out", "--port", 0) as (server, address), watched_page(browser, False) as served:
        served.goto(address)
        expect(served.locator("h1")).to_have_text(name)
        with served.expect_download() as download:
            served.get_by_role("button", name="Save").click()
        download.value.save_as(tmp_path / "copy.html")
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0
    assert address.partition("=")[2] not in (tmp_path / "copy.html").read_text()
    page.goto((tmp_path / "copy.html").as_uri())
    page.locator("#transfers td button").first.click()
    expect(page.locator("#details h2")).to_contain_text(HOSTILE)
    expect(page.locator("h1")).to_have_text(name)
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "1-pfc" else pytest.mark.slow) for name in STORED_RUNS]
)
def test_the_results_of_every_release_replay(page, tmp_path, name):
    folder = ROOT / "tests/formats" / name / "results"
    open_replay(page, folder, tmp_path / "replay.html")
    page.locator("#transfers td button").first.click()
    expect(page.locator("#details")).to_contain_text("What held it up")
    summary = json.loads((folder / "summary.json").read_text())
    runs = sum(len(fabric["cases"]) for fabric in summary["fabrics"].values())
    expect(page.locator(".heading select").first.locator("option")).to_have_count(runs)


def test_a_transfer_is_compared_only_with_the_same_one_on_the_other_fabric(page, tmp_path):
    for name, compared in (("1-cases", 1), ("1-moe", 0)):  # a torus has an all-to-all of its own
        open_replay(page, ROOT / "tests/formats" / name / "results", tmp_path / "replay.html")
        page.locator("#filter").fill("g15" if name == "1-moe" else "")
        page.locator("#transfers td button").first.click()
        expect(page.locator("#details")).to_contain_text("What held it up")
        expect(page.locator("#details p", has_text=re.compile(r"\. On "))).to_have_count(compared)


@pytest.mark.slow
def test_a_thousand_gpus_are_grouped_by_switch(page, tmp_path):
    summary = zcube.run("kv-burst-1024", engine="fluid", out=tmp_path / "out", fabrics=["zcube"])
    open_replay(page, tmp_path / "out")
    expect(page.locator(".shape.gpu")).to_have_count(0)
    expect(page.locator(".shape.group")).to_have_count(summary["fabrics"]["zcube"]["switches"])
    page.locator(".shape.group").first.click()
    expect(page.locator("#details td button")).to_have_count(64)

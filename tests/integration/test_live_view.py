"""The live view in Chromium, on a shell and on a run with real packets."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import HOSTILE, chromium, serving, watched_page
from tests.helpers import flows_scenario

pytestmark = pytest.mark.integration

SMALL = "zcube,gpus=4,per_switch=2,gpus_per_server=1"
RUN = f"cluster: {{gpus: 4, gpus_per_server: 1}}\nfabrics: {{z: '{SMALL}'}}\nscale: {{rate: 20000, stretch: 20}}\n"


@pytest.fixture
def page():
    with chromium() as browser, watched_page(browser, offline=False) as opened:
        yield opened


def load_of(page, port):
    return page.locator("#details tr", has_text=port).locator("td").nth(1)


def test_a_leaf_is_failed_from_the_page_and_the_traffic_moves(page):
    busy = re.compile(r"^([2-9]\d|100)%")
    with serving("shell", SMALL, "--live-port", 0) as (shell, address):
        page.goto(address)
        expect(page.locator("[name=to]")).to_have_value("g3")
        page.fill("[name=to]", "g2")
        page.fill("[name=size]", "1GB")
        page.get_by_role("button", name="Burst").click()
        page.click(".shape[data-name=leaf1]")
        expect(load_of(page, "leaf1-eth4 → leaf4")).to_contain_text(busy)
        expect(page.locator(".rules")).to_contain_text("out of port 4, to leaf4")
        page.click(".shape[data-name=leaf3]")
        expect(load_of(page, "leaf3-eth4 → leaf4")).to_have_text("0%")

        page.get_by_role("button", name="Fail", exact=True).click()
        expect(page.locator(".shape.dead text")).to_have_text(["leaf1"])
        expect(load_of(page, "leaf3-eth4 → leaf4")).to_contain_text(busy)
        page.get_by_role("button", name="Read again").click()
        expect(page.locator(".rules tr", has_text="to g2 port 1 by a detour").locator("td").nth(1)).not_to_have_text(
            "0"
        )
        page.get_by_role("button", name="Trace").click()
        expect(page.locator("#details li")).to_have_text(["g0 → leaf2 → leaf3 → leaf4 → g2"])

        page.fill("[name=part]", "leaf2")
        page.get_by_role("button", name="Fail", exact=True).click()
        expect(page.locator("#transfers")).to_contain_text("cut off")
        page.locator("#transfers button").first.click()
        expect(page.locator("#details li")).to_contain_text(
            ["leaf1 down", "leaf2 down", "left no path"], timeout=20_000
        )

        page.fill("[name=part]", HOSTILE)
        page.get_by_role("button", name="Repair", exact=True).click()
        expect(page.locator("#answer")).to_contain_text("there is no GPU or switch '<img'")
        shell.stdin.write("repair leaf1\nrepair leaf2\n")
        shell.stdin.flush()
        expect(page.locator(".shape.dead")).to_have_count(0)
        shell.communicate("exit\n", timeout=60)
        assert shell.returncode == 0
        expect(page.locator("#state")).to_contain_text("The shell has been closed")
        expect(page.get_by_role("button", name="Burst")).to_be_disabled()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "said"),
    [("wait", "The run has ended"), ("terminate", "The run was interrupted"), ("kill", "Lost contact")],
)
def test_a_run_is_shown_as_it_happens_and_the_page_says_how_it_ended(page, tmp_path, ending, said):
    scenario = flows_scenario(
        tmp_path, ["0,g0,g3,5GB", "0,g1,g3,5GB", "0,g2,g3,5GB"], RUN + "pfc: true\ncongestion_control: none"
    )
    with serving("run", scenario, "--live", "--out", tmp_path / "out") as (run, address):
        page.goto(address)
        expect(page.locator(".flag.root title").first).to_contain_text("→ g3")
        expect(page.locator("#state")).to_have_text("Running z")
        expect(page.locator("#transfers")).to_contain_text("on its way")
        getattr(run, ending)()
        expect(page.locator("#state")).to_contain_text(said)
        if ending == "wait":
            assert run.returncode == 0
            expect(page.locator("#transfers")).to_contain_text("vs ideal")
            expect(page.locator(".verdict").first).to_have_text(re.compile("faithful|degraded"))

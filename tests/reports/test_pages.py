"""The HTML pages in Chromium. They must work offline, without errors."""

from xml.etree import ElementTree

import pytest

import zcube
from tests.browser import HOSTILE, chromium, watched_page
from tests.helpers import flows_scenario


@pytest.fixture
def opened():
    """A function that opens a file and returns the page."""
    with chromium() as browser, watched_page(browser) as page:

        def open_file(file):
            page.goto(file.as_uri())
            return page

        yield open_file


def test_a_report_opens_with_its_finding_shows_loads_and_saves_figures(opened, tmp_path):
    scenario = flows_scenario(tmp_path, ["0,g0,g9,1GB"], f"name: '{HOSTILE}'\nfabrics: {{'{HOSTILE}': zcube, b: roft}}")
    zcube.run(scenario, engine="fluid", out=tmp_path / "out")
    page = opened(tmp_path / "out/report.html")
    top = page.inner_text("body")[:600]
    assert f"No clear difference between {HOSTILE} and b" in top
    assert "Fidelity: not checked" in top
    assert page.locator("img").count() == 0
    page.locator(".topology").first.locator("line").last.hover(force=True)
    assert "100% busy" in page.inner_text(".tip")
    buttons = page.get_by_text("Save as SVG").all()
    assert buttons
    for button in buttons:
        with page.expect_download() as download:
            button.click()
        assert len(ElementTree.parse(download.value.path()).findall(".//{*}text")) > 5


@pytest.mark.slow
def test_the_largest_report_opens(opened, tmp_path):
    zcube.run("kv-burst-1024", engine="fluid", out=tmp_path / "run")
    assert (tmp_path / "run/report.html").stat().st_size < 10**7
    assert opened(tmp_path / "run/report.html").locator(".topology").count() == 3


def test_a_plan_opens_with_its_floor_map(opened, tmp_path):
    zcube.plan("zcube", out=tmp_path / "plan")
    assert "R01C01" in opened(tmp_path / "plan/plan.html").inner_text("figure")

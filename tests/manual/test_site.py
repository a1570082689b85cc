"""Builds the manual's site, and uses it in Chromium."""

import html
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

import zcube
from tests.browser import chromium, watched_page
from tests.helpers import ROOT
from tests.release.sources import copy_sources, make_links


class Build(NamedTuple):
    site: Path
    status: int
    log: str


def build(tree):
    command = [sys.executable, "-P", "-m", "mkdocs", "build", "--strict"]
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    return Build(tree / "build/site", done.returncode, done.stdout + done.stderr)


def copy_manual(tree):
    """A copy, because the reference needs the links in zcube/, which a clone in a VM's shared folder cannot have."""
    make_links(copy_sources(tree))
    shutil.copytree(ROOT / "docs", tree / "docs")
    shutil.copy(ROOT / "mkdocs.yml", tree)
    return tree


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(copy_manual(tmp_path_factory.mktemp("manual")))


@pytest.fixture
def address(built):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=built.site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_strict_build_passes(built):
    assert built.status == 0, built.log


def test_the_strict_build_refuses_broken_links_and_a_page_that_is_not_in_the_nav(tmp_path):
    copy_manual(tmp_path)
    (tmp_path / "docs/stray.md").write_text("# Stray\n\n[a](absent.md) [b](python.md#absent) [c](../zcube)\n")
    refused = build(tmp_path)
    assert refused.status == 1
    for warning in ("not included in the .nav.", "'absent.md'", "'python.md#absent'", r"'\.\./zcube'"):
        assert re.search(f"WARNING.*{warning}", refused.log), refused.log


def test_the_anchors_are_those_that_a_git_host_makes(built):
    pages = list(built.site.glob("*/index.html"))
    assert pages
    for page in pages:
        for anchor, heading in re.findall(r'<h\d id="([^"]*)">(.*?)<a class="headerlink"', page.read_text()):
            text = html.unescape(re.sub(r"<.*?>", "", heading))
            # This also fails on a heading that a page repeats, because the two number the repeats differently.
            assert anchor == re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"), page.parent.name


def test_the_reference_describes_every_public_name(built):
    reference = (built.site / "python/index.html").read_text()
    entries = dict(re.findall(r'<h3 id="zcube\.(\w+)"(.*?)(?=<h[234] |</article>)', reference, re.DOTALL))
    assert sorted(entries) == sorted(zcube.__all__)
    for name, entry in entries.items():
        first_words = " ".join(getattr(zcube, name).__doc__.split()[:3]).replace("`", "")
        assert first_words in html.unescape(re.sub(r"<.*?>", "", entry)), name


def test_the_reference_lists_every_member_of_a_public_class(built):
    """A member that has no docstring is left out without a warning."""
    listed = set(re.findall(r'id="zcube\.(\w+\.\w+)"', (built.site / "python/index.html").read_text()))
    classes = [name for name in zcube.__all__ if name[0].isupper() and not name.endswith("Error")]
    members = {f"{name}.{member}" for name in classes for member in vars(getattr(zcube, name)) if member[0] != "_"}
    assert members - listed == {"Topology.addLink", "Topology.addSwitch"}  # Mininet's spellings of two others


def test_a_search_finds_the_right_page_and_no_request_leaves_loopback(address):
    with chromium() as browser, watched_page(browser, offline=False) as page:
        for word, found in (("ibnetdiscover", "cabling"), ("migrate_from", "python"), ("--finalists", "search")):
            page.goto(f"{address}planning/")
            page.get_by_role("textbox", name="Search").press_sequentially(word)
            result = page.locator(f".md-search-result__item:has(a[href*='/{found}/'])")
            expect(result).to_contain_text(word)
            result.get_by_role("link").first.click()
            expect(page).to_have_url(re.compile(f"/{found}/"))
            expect(page.locator("article")).to_contain_text(word)

"""Chromium for the tests of pages, and zcube as a server for them."""

import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.helpers import ZCUBE, skip_outside_ci

HOSTILE = "<img src=x onerror=alert(1)>$x$"

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    if not shutil.which("chromium"):
        skip_outside_ci("chromium is not installed; run sudo scripts/setup --dev")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def watched_page(browser, offline=True):
    """A page whose console messages, errors and dialogs fail the test, as does a request to any other server."""
    context = browser.new_context(offline=offline, viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    context.set_default_timeout(90_000)
    page, complaints, requested = context.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(str(what)))
    page.on("request", lambda request: requested.append(request.url))
    yield page
    context.close()
    assert [text for text in complaints if offline or not text.startswith("Failed to load resource")] == []
    assert [url for url in requested if url.startswith("http") and (offline or "//127.0.0.1:" not in url)] == []


@contextmanager
def serving(*arguments, **options):
    """Starts a command, and gives it with the address that it prints."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*ZCUBE, *map(str, arguments)], text=True, **pipes, **options) as process:
        try:
            said = ""
            while not (address := re.search(r"http://[^\s\"]+", said)):
                said += (line := process.stdout.readline())
                assert line, said
            yield process, address[0]
        finally:
            process.kill()

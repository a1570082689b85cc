"""The view: how soon a large replay opens, how smoothly it plays, and whether watching changes a run."""

import itertools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import zcube
from benchmarks.common import ROUNDS, Result, Rows, measure
from zcube.testbed.io.units import format_size

_PLAYED_S = 10
_FRAME_TIMES_MS = """(seconds) => new Promise((done) => {
    const times = [];
    const note = (now) => {
        times.push(now);
        if (now - times[0] < 1000 * seconds) requestAnimationFrame(note);
        else done(times);
    };
    requestAnimationFrame(note);
})"""
_WATCHED = (("kv-burst", "ovs", "zcube"), ("pfc-victim", "ovs", "zcube-pfc"), ("kv-burst-1024", "linux", "zcube"))


@contextmanager
def _new_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1366, "height": 768})


@contextmanager
def _command(*arguments: object) -> Iterator["subprocess.Popen[str]"]:
    words = [sys.executable, "-m", "zcube", *map(str, arguments)]
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        try:
            yield child
        finally:
            child.terminate()


def _address(child: "subprocess.Popen[str]") -> str:
    assert child.stdout
    return next(found[0] for line in child.stdout if (found := re.search(r"http://\S+", line)))


def _open_and_play(folder: Path) -> tuple[float, float, float, float]:
    """The seconds until the address, then until the picture; frames a second; and the 99th percentile of their gaps."""
    with _new_page() as page:
        began = time.monotonic()
        with _command("view", folder, "--port", 0) as server:
            address, served = _address(server), time.monotonic()
            page.goto(address)
            page.wait_for_selector(".shape")
            drawn = time.monotonic()
            times_ms = page.evaluate(_FRAME_TIMES_MS, _PLAYED_S)
            assert page.inner_text("#play") == "Pause", "the replay was not playing"
    gaps_ms = [later - earlier for earlier, later in itertools.pairwise(times_ms)]
    return served - began, drawn - served, len(gaps_ms) / _PLAYED_S, statistics.quantiles(gaps_ms, n=100)[-1]


def replay() -> Rows:
    yield (
        "Results from",
        "Command to address",
        "Address to picture",
        "Frames a second",
        "P99 between frames",
        "Saved file",
    )
    for engine in ("fluid", "linux"):
        with tempfile.TemporaryDirectory() as folder:
            out, saved = Path(folder, "out"), Path(folder, "replay.html")
            zcube.run("kv-burst-1024", engine=engine, out=out)
            rounds = [_open_and_play(out) for _ in range(ROUNDS)]
            served_s, drawn_s, rate, gap_ms = map(statistics.median, zip(*rounds, strict=True))
            with _command("view", out, "--save", saved) as saving:
                saving.communicate()
            size = format_size(saved.stat().st_size)
        yield f"`{engine}`", f"{served_s:.1f} s", f"{drawn_s:.1f} s", f"{rate:.0f}", f"{gap_ms:.0f} ms", size


def _run(scenario: str, engine: str, label: str, watched: bool) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        arguments = ("run", scenario, "--engine", engine, "--fabric", label, "--out", out)
        if not watched:
            with _command(*arguments) as run:
                run.communicate()
            return Result.stored_in(out)
        with _new_page() as page, _command(*arguments, "--live-port", 0) as run:
            page.goto(_address(run))
            run.communicate()
            page.wait_for_selector("#state.ended")
        return Result.stored_in(out)


def watching() -> Rows:
    """Watched and unwatched runs take turns. Chromium draws on the same cores, with no graphics card."""
    yield (
        "Scenario",
        "Engine",
        "Mean, watched over unwatched",
        "Faithful, unwatched",
        "Faithful, watched",
        "Worst bound, unwatched",
        "Worst bound, watched",
    )
    for scenario, engine, label in _WATCHED:
        measure("incast", engine, fabrics=["zcube"])  # so that no round includes the calibration
        rounds = [[_run(scenario, engine, label, watched) for watched in (False, True)] for _ in range(ROUNDS)]
        means_s, faithful, bounds = [], [], []
        for results in zip(*rounds, strict=True):
            runs = [(result, case, run) for result in results for _, case, run in result.cases()]
            means_s.append(statistics.fmean(result.times_s(label, case).mean() for result, case, _ in runs))
            verdicts = [result.verdict(label, case) for result, case, _ in runs]
            faithful.append(f"{verdicts.count('faithful')} of {len(verdicts)}")
            bounds.append(f"{max(run['fidelity']['error_bound'] for *_, run in runs):.1%}")
        yield f"`{scenario}`", f"`{engine}`", f"{means_s[1] / means_s[0] - 1:+.1%}", *faithful, *bounds

"""Runs the manual's examples. pages.py says how a page marks them."""

import re
import shlex

import pytest
import typer

from tests.helpers import ROOT
from tests.manual.pages import PAGES, blocks_of, follow
from zcube.commands.app import app

BLOCKS = {page.stem: blocks_of(page.read_text()) for page in PAGES}


def pages_with_examples():
    for name, blocks in BLOCKS.items():
        if any(block.is_run for block in blocks):
            marks = [pytest.mark.integration] if any(block.real_packets for block in blocks) else []
            yield pytest.param(name, marks=marks)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(pages_with_examples()))
def test_a_pages_examples_work_in_order(tmp_path, name):
    follow(BLOCKS[name], tmp_path)


def test_the_tutorial_works_without_real_packets(tmp_path):
    blocks = [block for block in BLOCKS["tutorial"] if not block.real_packets]
    assert sum(block.is_run for block in blocks) >= 4
    follow(blocks, tmp_path)


def test_a_failing_example_is_noticed(tmp_path):
    follow(blocks_of("Save this as `a.txt`:\n\n```\nyes\n```\n\n```sh\ngrep -q no a.txt  # exits 1\n```\n"), tmp_path)
    for line in ("grep -q no a.txt", "grep -q yes a.txt  # exits 1"):
        with pytest.raises(AssertionError):
            follow(blocks_of(f"```sh\n{line}\ntrue\n```\n"), tmp_path)


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("zcube/teaching/**/README.md"))],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
def test_every_command_and_option_that_a_page_shows_exists(page):
    """This also covers the examples that are not run, and commands inside sentences."""
    text = re.sub(r"\{\{.*?\}\}", "X", page.read_text().replace("\\\n", ""))
    shown = [line for block in blocks_of(text) if block.language != "python" for line in block.text.splitlines()]
    shown += re.findall(r"`(zcube [^`]*)`", text)
    for line in shown:
        if found := re.match(r"(?:\$ |sudo |\S*/bin/)*zcube ([a-z][^|#]*)", line):
            words, command = shlex.split(found[1]), typer.main.get_command(app)
            while words and hasattr(command, "commands"):
                assert words[0] in command.commands, line
                command = command.commands[words.pop(0)]
            known = {option for parameter in command.params for option in parameter.opts} | {"--help", "--debug"}
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line

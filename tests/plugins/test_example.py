"""The example, used as docs/plugins.md says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.plugins.files import EXAMPLE

PAGE = (ROOT / "docs/plugins.md").read_text()
WALK = re.findall(r"```sh\n(.*?)```", PAGE.partition("\n## Topologies")[0], re.DOTALL)


def test_the_page_shows_the_whole_example_which_is_short():
    assert len(EXAMPLE.read_text().splitlines()) < 60
    assert EXAMPLE.read_text().partition("\n\n")[2] in PAGE


@pytest.mark.slow
def test_the_walk_from_a_file_to_a_figure_and_back(tmp_path):
    """tests/manual/test_examples.py also runs the commands that send real packets."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "\n".join(block for block in WALK if "# real packets" not in block)
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "numbers are the same" in done.stdout
    assert (tmp_path / "paper/figures/completion_mean_s-ratio.pdf").read_bytes().startswith(b"%PDF")

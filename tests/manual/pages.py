"""Reads the code blocks of a page of the manual, and runs them as a reader would.

- A block whose introduction says "Save … as `NAME`" is written to that file.
- Any other `sh` or `python` block is run. A line that ends in `# exits 1` must do so.
- A block with the comment `# real packets` needs Linux networking.
- A block after `<!-- not run: REASON -->` is left out. The reason is for whoever edits the page.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "MPLBACKEND": "agg"}

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
_SAVE = re.compile(r"\b[Ss]ave\s[^`]*?\bas\s+`([^`]+)`")


class Block(NamedTuple):
    language: str
    text: str
    saved_as: str | None
    left_out: bool

    @property
    def is_run(self):
        return self.language in ("sh", "python") and not self.saved_as and not self.left_out

    @property
    def real_packets(self):
        return self.is_run and "# real packets" in self.text


def blocks_of(text):
    blocks, end = [], 0
    for found in _BLOCK.finditer(text):
        introduction = text[end : found.start()].strip().split("\n\n")[-1]
        saved = _SAVE.search(introduction)
        blocks.append(Block(found[2], textwrap.dedent(found[3]), saved and saved[1], "<!-- not run: " in introduction))
        end = found.end()
    return blocks


def follow(blocks, folder):
    """Saves and runs the blocks in order, in a folder that has the clone's examples."""
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    for block in blocks:
        if block.saved_as and not block.left_out:
            (folder / block.saved_as).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.saved_as).write_text(block.text)
        elif block.is_run:
            script = re.sub(
                r"^(.*?) +# exits 1\b.*", r"status=0; \1 || status=$?; test $status = 1", block.text, flags=re.M
            )
            command = ["bash", "-ec", script] if block.language == "sh" else [sys.executable, "-P", "-c", block.text]
            done = subprocess.run(
                command, cwd=folder, env=os.environ | ENVIRONMENT, input="", capture_output=True, text=True, timeout=900
            )
            assert done.returncode == 0, block.text + done.stdout[-2000:] + done.stderr
            assert "***" not in done.stderr, block.text + done.stderr  # Mininet's mark of an error

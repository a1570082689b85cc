"""Puts the view's page together: one file, with its drawing library inside and nothing to fetch."""

import base64
import gzip
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from zcube.reports.view.messages import Message, encode, state_message
from zcube.reports.view.replay import replay
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import write_text

# Each uses only those before it.
_SCRIPTS = (
    "format",
    "series",
    "track",
    "clock",
    "geometry",
    "links",
    "marks",
    "picture",
    "chart",
    "causes",
    "details",
    "lists",
    "connection",
    "controls",
    "transport",
    "main",
)


def page(messages: Sequence[Message] = ()) -> str:
    """With `messages` the page stands alone. Without any, it asks its server for them."""
    library = f"/*\n{_read('d3-LICENSE')}*/\n{_read('d3.min.js')}"
    script = '"use strict";\n' + "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    hashes = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (library, script))
    stored = b"[%b]" % b",".join(map(encode, [*messages, state_message("replay", "Replay")]))
    return Template(_read("view.html")).substitute(
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in hashes),
        style=_read("view.css"),
        library=library,
        script=script,
        replay=base64.b64encode(gzip.compress(stored, compresslevel=4, mtime=0)).decode() if messages else "",
    )


def save_page(folder: Path, file: Path, overwrite: bool) -> None:
    """Write the replay of a results folder as one file."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{file}: a browser needs the name to end in .html")
    if not file.parent.is_dir() or file.is_dir():
        raise InputError(f"{file}: give a file in a folder that exists")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists; give a new file, or --overwrite")
    write_text(file, page(replay(folder)))


def _read(name: str) -> str:
    return (files("zcube.reports.view") / "templates" / name).read_text(encoding="utf-8")

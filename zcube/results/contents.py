"""The blocks of summary.json that list the inputs and the plug-ins of a run. Paths are relative to its folder."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from zcube.testbed.io.result_model import ResultModel

INPUTS, PLUGINS = "inputs", "plugins"  # the folders that hold them


class StoredInput(ResultModel):
    file: str
    bytes: int
    sha256: str
    copied: bool  # if not, `file` says where it was


class StoredPlugin(ResultModel):
    """Code that has neither a file nor a package was given from Python, and had no source to be stored."""

    names: list[str]  # what the run used of it, such as "topology dragonfly"
    routes: dict[str, str]  # by fabric: the function that was given as its policy
    file: str | None
    helpers: list[str]  # the modules beside it that it imports
    package: str | None  # such as "my-plugins==1.0"
    sha256: str


def archived_files(document: Mapping[str, Any]) -> list[str]:
    """The files that a stored document lists in its folder's inputs/ and plugins/. It may be damaged."""
    with suppress(KeyError, TypeError):
        names = [entry["file"] for entry in (*document["inputs"], *document["plugins"])]
        names += [name for plugin in document["plugins"] for name in plugin["helpers"]]
        parts = {name: PurePath(name).parts for name in names if name}
        return [name for name in parts if parts[name][:1] in ((INPUTS,), (PLUGINS,)) and ".." not in parts[name]]
    return []

"""The blocks of summary.json that list the inputs and the plug-ins of a run. Paths are relative to its folder."""

from pathlib import PurePath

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
    copied: bool  # if not, any file was in plugins/ already, and is the user's


def is_archived(name: str) -> bool:
    """Whether a stored path stays inside its folder's inputs/ or plugins/."""
    parts = PurePath(name).parts
    return parts[:1] in ((INPUTS,), (PLUGINS,)) and ".." not in parts

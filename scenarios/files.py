"""The settings of a scenario that name files."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from zcube.scenarios.schema import Scenario
from zcube.testbed.io.settings import Settings
from zcube.traffic.models.bundled import config_file
from zcube.traffic.models.presets import ModelSettings, names_file, names_folder
from zcube.traffic.workloads.base.settings import WorkloadSettings

S = TypeVar("S", bound=Settings)


def input_files(scenario: Scenario) -> list[Path]:
    """Return the files that the scenario's workloads and fabrics read."""
    blocks = (*scenario.named_workloads().values(), *scenario.fabrics.values())
    return list(dict.fromkeys(file for block in blocks for file in _files_of(block).values()))


def model_paths(scenario: Scenario) -> dict[Path, Path]:
    """Each model that is given by a path, such as its folder's, with the config that is read for it."""
    blocks = [block for block in scenario.named_workloads().values() if isinstance(block, ModelSettings)]
    return {Path(block.model): _files_of(block)["model"] for block in blocks if names_file(block.model)}


def relocated(scenario: Scenario, new_path: Callable[[Path], Path]) -> Scenario:
    """The scenario with another path for each of its files."""

    def moved(block: S) -> S:
        changes = {key: type(getattr(block, key))(new_path(file)) for key, file in _files_of(block).items()}
        changes |= {key: moved(inner) for key, inner in block if isinstance(inner, WorkloadSettings)}
        return block.model_copy(update=changes)

    named = {key: getattr(scenario, key) for key in ("fabrics", "workloads") if getattr(scenario, key)}
    return moved(scenario).model_copy(
        update={key: {name: moved(block) for name, block in named[key].items()} for key in named}
    )


def make_paths_absolute(block: dict[str, Any], kind: type[Settings], directory: Path) -> None:
    """For a block that has not yet been checked against its `kind`. Relative paths are taken from `directory`."""
    for key, value in block.items():
        if not isinstance(value, str | Path):
            continue
        is_model = key.lower() == "model" and issubclass(kind, ModelSettings)
        if key.lower() in _path_keys(kind) or (
            is_model and (names_file(str(value)) or names_folder(str(value), directory))
        ):
            block[key] = (directory / os.path.expanduser(value)).absolute()


def _files_of(block: Settings) -> Mapping[str, Path]:
    files = {key: value.absolute() for key, value in block if isinstance(value, Path)}
    if isinstance(block, ModelSettings) and names_file(block.model):
        files["model"] = config_file(Path(block.model).absolute())
    return files


def _path_keys(kind: type[Settings]) -> list[str]:
    return [key for key, field in kind.model_fields.items() if Path in (field.annotation, *get_args(field.annotation))]

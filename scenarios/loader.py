"""Finds a scenario, applies the user's overrides, and checks it."""

import copy
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zcube.scenarios.files import make_paths_absolute
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.fabrics import SHAPES, spec_settings
from zcube.testbed.fabrics.custom import DEFAULT_FILE, Custom
from zcube.testbed.io.remarks import remark, remarks_about
from zcube.testbed.io.settings import validate
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.wording import some
from zcube.testbed.io.yamlfile import MAX_CHARACTERS, parse_yaml
from zcube.testbed.plugins.registry import given_files
from zcube.traffic.workloads.registry import WORKLOADS

BUILTIN_DIRECTORY = Path(__file__).parent / "builtin"

Source = str | Path | Mapping[str, Any]  # a file, a built-in name, or what a file would hold

# Release 0.1.0 noted a user's own policy only in a comment.
_POLICY_COMMENT = re.compile(r"^# (.{1,200} was routed by the function .{1,200})\. To repeat that", re.MULTILINE)


def builtin_names() -> list[str]:
    return sorted(file.stem for file in BUILTIN_DIRECTORY.glob("*.yaml"))


def load_scenario(
    source: Source,
    overrides: Mapping[str, object] | None = None,
    *,
    engine: str | None = None,
    seed: int | None = None,
    labels: Sequence[str] = (),
) -> Scenario:
    """Load a scenario from a file, by its built-in name, or from a mapping.

    A path in the file is relative to that file. Any other is relative to the working directory.
    """
    path = Path("scenario") if isinstance(source, Mapping) else _find(source)
    text = "" if isinstance(source, Mapping) else read_text(path, MAX_CHARACTERS, "a scenario")
    with _stored_plugins_named(path), located(source_name(source)):
        with remarks_about(source_name(source)):
            document = _plain(source) if isinstance(source, Mapping) else parse_yaml(text, remark_on_blanks=True)
            for sentence in _POLICY_COMMENT.findall(text):
                remark(f"In the run that wrote it, {sentence}. That is not repeated unless --policy is given again.")
        if not isinstance(document, dict):
            raise InputError("a scenario is a YAML mapping with at least `fabrics` and `workload`")
        _make_paths_absolute(document, path.parent)
        options = {key: value for key, value in (("engine", engine), ("seed", seed)) if value is not None}
        document = with_overrides(document, {**(overrides or {}), **options})
        _make_paths_absolute(document, Path())
        _cluster_from_file(document)
        document.setdefault(_key_as_written(document, "name"), path.stem)
        return _select_fabrics(validate(Scenario, document), labels)


def source_name(source: Source) -> str:
    """What messages call the scenario."""
    return "the scenario" if isinstance(source, Mapping) else str(source)


def source_file(source: Source) -> Path | None:
    return None if isinstance(source, Mapping) else Path(source).expanduser()


def with_overrides(document: dict[str, Any], overrides: Mapping[str, object]) -> dict[str, Any]:
    """Return a copy of the document with the overrides applied. Their keys are dotted, like `workload.load`."""
    document = copy.deepcopy(document)
    for key, value in overrides.items():
        with located(key):
            _check_not_a_workloads_key(document, key.lower())
            _override(document, key.split("."), copy.deepcopy(value))
    return document


def _check_not_a_workloads_key(document: dict[str, Any], key: str) -> None:
    block = document.get(_key_as_written(document, "workload"))
    kind = WORKLOADS.get(_type_of(block)) if isinstance(block, dict) else None
    if kind and key in kind.settings.model_fields and key not in Scenario.model_fields:
        raise InputError(f"unknown key '{key}'; did you mean 'workload.{key}'?")


def _plain(value: Any) -> Any:
    """A copy of Python data, with the types that a YAML file would give."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


@contextmanager
def _stored_plugins_named(path: Path) -> Iterator[None]:
    """If a stored scenario has an unknown name, point to its folder's plug-ins. They are never run unasked."""
    try:
        yield
    except InputError as error:
        unknown = re.match(r".*unknown (type|policy|scheduler) '[^']*'", str(error))
        if not unknown or given_files() or not (stored := sorted(path.parent.glob("plugins/*.py"))):
            raise
        files = some(list(map(str, stored)), 3)
        raise InputError(
            f"{unknown[0]}; a scenario never runs code, so read {files}, and give --plugin FILE"
        ) from error


def _select_fabrics(scenario: Scenario, labels: Sequence[str]) -> Scenario:
    for label in labels:
        if label not in scenario.fabrics:
            raise InputError(f"the scenario has no fabric '{label}'; {suggest(label, scenario.fabrics)}")
    chosen = {label: shape for label, shape in scenario.fabrics.items() if label in labels}
    return scenario.model_copy(update={"fabrics": chosen}) if labels else scenario


def _find(source: str | Path) -> Path:
    path = Path(os.path.expanduser(source))
    if path.exists() and not path.is_dir():
        return path
    if str(source) in builtin_names():
        return BUILTIN_DIRECTORY / f"{source}.yaml"
    if path.suffix or len(path.parts) > 1 or path.is_dir():
        return path  # the error from opening it will say what is wrong
    raise InputError(f"{source}: no such file or built-in scenario; {suggest(source, builtin_names())}")


def _key_as_written(block: dict[str, Any], key: str) -> str:
    """Return `key` in the letter case that the block uses, or unchanged if the block does not have it."""
    return next((known for known in block if known.lower() == key.lower()), key)


def _make_paths_absolute(document: dict[str, Any], directory: Path) -> None:
    """Make the paths of files absolute, taking relative ones from `directory`."""
    for block in _workload_blocks(document):
        if workload := WORKLOADS.get(_type_of(block)):
            make_paths_absolute(block, workload.settings, directory)
    for block in _fabric_blocks(document):
        make_paths_absolute(block, SHAPES[_type_of(block)], directory)


def _type_of(block: dict[str, Any]) -> str:
    return str(block.get(_key_as_written(block, "type"))).lower()


def _workload_blocks(document: dict[str, Any]) -> list[dict[str, Any]]:
    workload, named = (document.get(_key_as_written(document, key)) for key in ("workload", "workloads"))
    blocks = list(named.values()) if isinstance(named, dict) else []
    if isinstance(workload, dict):
        blocks += [workload, workload.get(_key_as_written(workload, "beside"))]
    return [block for block in blocks if isinstance(block, dict)]


def _fabric_blocks(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the block of each fabric that may name files, after rewriting it in place as a mapping."""
    fabrics = document.get(_key_as_written(document, "fabrics"))
    if not isinstance(fabrics, dict):
        return
    for label, given in fabrics.items():
        kind = _type_of(given) if isinstance(given, dict) else str(given).partition(",")[0].strip().lower()
        if isinstance(given, str | dict) and (kind == "custom" or SHAPES.plugin(kind)):
            with located(f"fabrics: {label}"):
                fabrics[label] = block = spec_settings(given) if isinstance(given, str) else given
            if kind == "custom" and _key_as_written(block, "file") not in block:
                block["file"] = block.pop(_key_as_written(block, "cables"), DEFAULT_FILE)
            yield block


def _cluster_from_file(document: dict[str, Any]) -> None:
    """Fill in the cluster's missing settings from the first custom fabric's file."""
    key = _key_as_written(document, "cluster")
    cluster = document.get(key) or {}
    custom = (block for block in _fabric_blocks(document) if _type_of(block) == "custom")
    if isinstance(cluster, dict) and (block := next(custom, None)):
        stated = {name: cluster.get(_key_as_written(cluster, name)) for name in ("gpus", "gpus_per_server", "nic")}
        if not all(stated.values()):
            in_block = {
                name: block[_key_as_written(block, name)]
                for name in ("file", *stated)
                if _key_as_written(block, name) in block
            }
            fabric = validate(Custom, {"type": "custom", **stated, **in_block}).build()
            found = fabric.gpus, fabric.gpus_per_server, format_rate(fabric.nic_bps, 15)
            filled = {
                _key_as_written(cluster, name): stated[name] or value for name, value in zip(stated, found, strict=True)
            }
            document[key] = cluster | filled


def _override(block: dict[str, Any], keys: list[str], value: object, parent: str = "") -> None:
    key = _key_as_written(block, keys[0])
    if len(keys) == 1:
        known = key in block
        structured = isinstance(value, str) and (value in ("null", "") or value.startswith(("[", "{")))
        block[key] = parse_yaml(str(value)) if structured else value
        if block[key] is None and known:  # an unknown key stays, so that the schema reports it
            del block[key]
        return
    if parent in ("fabrics", "workloads") and block and key not in block and keys[1] != "type":
        raise InputError(f"the scenario has no {parent.removesuffix('s')} '{key}'; {suggest(key, block)}")
    if (
        not parent
        and key.lower() == "workload"
        and isinstance(named := block.get(_key_as_written(block, "workloads")), dict)
    ):
        example = ".".join(["workloads", next(iter(named), "NAME"), *keys[1:]])
        raise InputError(f"this scenario names its workloads; say which one, as in {example}")
    inner = block.get(key) or {}
    if parent == "fabrics" and isinstance(inner, str):
        inner = spec_settings(inner)
    if not isinstance(inner, dict):
        raise InputError(f"'{key}' is a single value, with no '{keys[1]}' inside it")
    block[key] = inner
    _override(inner, keys[1:], value, key.lower())

"""What differed in the settings of stored runs. It reads their scenarios as data, so it needs no plug-in."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from zcube.results.summary import Summary
from zcube.testbed.errors import located
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.yamlfile import MAX_CHARACTERS, parse_yaml

_NO_EFFECT = ("name", "description", "format")


def differing_settings(runs: Sequence[tuple[Path, Summary]]) -> dict[str, list[object]]:
    """Each run's value, by dotted key. It is None where a run does not have the key."""
    settings = [_settings_of(*run) for run in runs]
    shared = set.intersection(*(set(summary.fabrics) for _, summary in runs))
    table: dict[str, list[object]] = {}
    for key in dict.fromkeys(key for of_run in settings for key in of_run):
        values = [of_run.get(key) for of_run in settings]
        # Of a fabric that some runs lack, the type says enough.
        is_detail = key[0] == "fabrics" and key[1] not in shared and key[2:] != ("type",)
        if any(value != values[0] for value in values) and not (is_detail and shared):
            table[".".join(key)] = values
    return table


def _settings_of(folder: Path, summary: Summary) -> dict[tuple[str, ...], object]:
    """A file stands for its content, and so has the start of its hash beside its name."""
    text = read_text(folder / "scenario.yaml", MAX_CHARACTERS, "a scenario")
    with located(str(folder / "scenario.yaml")):
        document = parse_yaml(text)
    files = {stored.file: f"{Path(stored.file).name} ({stored.sha256[:8]})" for stored in summary.inputs}
    settings = {
        key: files.get(str(value), value) for key, value in _leaves(document) if key[:1] and key[0] not in _NO_EFFECT
    }
    for label, fabric in summary.fabrics.items():  # as they ran, whether set for all, for one or by default
        settings |= {("fabrics", label, key): getattr(fabric, key) for key in ("policy", "scheduler")}
    for plugin in summary.plugins:
        for name in (*plugin.names, *(f"function {name}" for name in plugin.routes.values())):
            settings["plugins", name] = plugin.package or f"{Path(plugin.file or 'no file').name} ({plugin.sha256[:8]})"
    return settings | {
        ("versions", name): version for name, version in summary.versions.items() if name == "zcube-testbed"
    }


def _leaves(value: Any, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    if not isinstance(value, dict):
        yield key, value
        return
    for name, inner in value.items():
        yield from _leaves(inner, (*key, str(name)))

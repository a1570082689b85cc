"""What a results folder holds so that it can be run again on another machine: its scenario, inputs and plug-ins."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from zcube.controllers.policies.choices.user import UserChoice
from zcube.results.contents import INPUTS, PLUGINS, StoredInput, StoredPlugin, is_archived
from zcube.results.folder import FABRIC_FILES
from zcube.runner.fingerprint import UsedCode, digest_of, file_digest, used_code
from zcube.scenarios.files import input_files, model_paths, relocated
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import copy_file, make_directory, write_bytes, write_text
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.swap import files_in, recover_before_reading
from zcube.testbed.io.units import format_size

T = TypeVar("T")

LARGEST_COPY_BYTES = 100_000_000
LARGEST_COPY_IN_POINT_BYTES = 1_000_000  # a sweep keeps one copy of a larger file for all its points


@dataclass
class Archive:
    """Paths are relative to the results folder."""

    scenario_yaml: str = ""
    inputs: list[StoredInput] = field(default_factory=list)
    plugins: list[StoredPlugin] = field(default_factory=list)
    copies: dict[str, Path | bytes] = field(default_factory=dict)
    origins: dict[Path, str] = field(default_factory=dict)  # the user's files, each with what results call it
    earlier_copies: list[str] = field(default_factory=list)  # those of earlier results, which these may replace
    users_files: dict[str, Path] = field(default_factory=dict)  # whatever else is in inputs/ and plugins/

    @classmethod
    def replacing(cls, marker: Path) -> "Archive":
        """An empty one, for a folder that may hold earlier results. `marker` is the file that would list theirs."""
        folder = marker.parent
        recover_before_reading(folder)
        earlier = _unchanged_copies(marker)
        found = {f"{top}/{name}" for top in (INPUTS, PLUGINS) for name in files_in(folder / top)}
        return cls(earlier_copies=earlier, users_files={name: folder / name for name in found.difference(earlier)})

    def write(self, folder: Path) -> None:
        make_directory(folder)
        if self.scenario_yaml:
            write_text(folder / "scenario.yaml", self.scenario_yaml)
        for name, content in self.copies.items():
            make_directory((folder / name).parent)
            if isinstance(content, Path):
                copy_file(content, folder / name)
            else:
                write_bytes(folder / name, content)

    def has_scenario(self, file: Path) -> bool:
        return file.is_file() and file.read_bytes() == self.scenario_yaml.encode(errors="replace")

    def files_to_protect(self, folder: Path) -> list[Path]:
        """The user's files, but for those that the folder would get back just as they are."""
        rewritten = {file for file, name in self.origins.items() if file.resolve() == (folder / name).resolve()}
        return [
            file
            for file, name in self.origins.items()
            if not (file in rewritten and (name in self.copies or self.has_scenario(file)))
        ]

    def without_paths(self, value: T) -> T:
        """JSON data, with only the names of the user's files in place of their absolute paths."""
        given: Any = value
        if isinstance(given, dict):
            given = {key: self.without_paths(inner) for key, inner in given.items()}
        elif isinstance(given, list):
            given = list(map(self.without_paths, given))
        elif isinstance(given, str) and os.sep in given:
            for file in sorted(filter(Path.is_absolute, self.origins), key=lambda file: -len(str(file))):
                given = given.replace(str(file), file.name)
        return given  # type: ignore[no-any-return]

    def add_scenario(
        self, scenario: Scenario, functions: Mapping[str, UserChoice], folder: Path, shared: "Archive | None" = None
    ) -> str:
        """Add its inputs and plug-ins. Returns its text, with their new paths."""
        taken = {f"{label}/{name}" for label in scenario.fabrics for name in FABRIC_FILES}  # a label may be "inputs"
        names = {file: self.add_input(file, folder, taken, shared) for file in input_files(scenario)}
        self.origins |= {given: names[config] for given, config in model_paths(scenario).items()}
        for code in used_code(scenario, functions):
            self._add_plugin(code)
        return relocated(scenario, lambda file: Path(names[file])).as_yaml()

    def add_input(self, file: Path, folder: Path, taken: Iterable[str] = (), shared: "Archive | None" = None) -> str:
        """Returns what results call it."""
        if file in self.origins:
            return self.origins[file]
        size_bytes, sha256 = file_digest(file) if file.is_file() else (0, "")
        copied = bool(sha256) and size_bytes <= LARGEST_COPY_BYTES
        if not copied:
            name = Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()
            why = f"over {format_size(LARGEST_COPY_BYTES)}" if sha256 else "not a file"
            remark(f"{file.name} is {why}, so the results do not hold it; keep it, to run them again.")
        elif shared and size_bytes > LARGEST_COPY_IN_POINT_BYTES:
            in_sweep = f"{INPUTS}/{digest_of((sha256, file.name))[:12]}/{file.name}"
            shared.copies[in_sweep], name = file, f"../../{in_sweep}"
        else:
            name = f"{self._place(INPUTS, {file.name: file}, taken)}/{file.name}"
            copied = name not in self.users_files
        self.origins[file] = name
        self.inputs.append(StoredInput(file=name, bytes=size_bytes, sha256=sha256, copied=copied))
        return name

    def _add_plugin(self, code: UsedCode) -> None:
        if same := next((stored for stored in self.plugins if stored.sha256 == code.sha256), None):
            same.names.extend(name for name in code.names if name not in same.names)
            same.routes.update(code.routes)
            return
        paths: list[str] = []
        if file := code.file:
            where = self._place(PLUGINS, dict(file.modules))
            paths = [f"{where}/{name}" for name, _ in file.modules]
            self.origins |= {file.path.parent / name: f"{where}/{name}" for name, _ in file.modules}
        elif not code.package:
            what = code.names[0] if code.names else f"policy {next(iter(code.routes.values()))}"
            remark(
                f"The {what} has no source that the results could hold, so they cannot be run again; put it in a file."
            )
        self.plugins.append(
            StoredPlugin(
                names=code.names,
                routes=code.routes,
                file=paths[0] if paths else None,
                helpers=paths[1:],
                package=code.package,
                sha256=code.sha256,
                copied=bool(paths) and self.users_files.keys().isdisjoint(paths),
            )
        )

    def _place(self, folder: str, files: Mapping[str, Path | bytes], taken: Iterable[str] = ()) -> str:
        """Add files that belong together, in a numbered subfolder if their names are taken. Returns their folder."""
        number, where = 1, folder
        while any(f"{where}/{name}" in taken or self._is_taken(f"{where}/{name}", files[name]) for name in files):
            number += 1
            where = f"{folder}/{number}"
        self.copies |= {f"{where}/{name}": content for name, content in files.items()}
        return where

    def _is_taken(self, name: str, content: Path | bytes) -> bool:
        if name in self.copies:
            return self.copies[name] != content
        if not (file := self.users_files.get(name)):
            return False
        wanted = content.read_bytes() if isinstance(content, Path) else content
        return not file.is_file() or file.read_bytes() != wanted


def _unchanged_copies(marker: Path) -> list[str]:
    """The files that earlier results copied into their folder, and that nobody has edited. `marker` may be damaged."""
    folder, names = marker.parent, list[str]()
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        document = json.loads(marker.read_bytes())
        for stored in map(StoredInput.model_validate, document["inputs"]):
            with suppress(InputError):
                if stored.copied and is_archived(stored.file) and file_digest(folder / stored.file)[1] == stored.sha256:
                    names.append(stored.file)
        for plugin in map(StoredPlugin.model_validate, document["plugins"]):
            paths = [plugin.file or "", *plugin.helpers]
            with suppress(OSError):
                if plugin.copied and all(map(is_archived, paths)):
                    where = paths[0].rpartition("/")[0] + "/"
                    modules = tuple((path.removeprefix(where), (folder / path).read_bytes()) for path in paths)
                    names += paths if digest_of(modules) == plugin.sha256 else []
    return names


def make_archive(
    scenario: Scenario,
    functions: Mapping[str, UserChoice],
    folder: Path,
    source: Path | None = None,
    shared: Archive | None = None,
    marker: str = "summary.json",
) -> Archive:
    """`source` is the scenario's file. `shared` is for a point of a sweep: the sweep's own files, two folders up."""
    archive = Archive() if shared else Archive.replacing(folder / marker)
    archive.scenario_yaml = archive.add_scenario(scenario, functions, folder, shared)
    if source and source.is_file():
        archive.origins.setdefault(source, source.name)
    return archive

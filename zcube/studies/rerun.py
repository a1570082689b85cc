"""Runs a stored run, sweep or search again from its folder alone, and checks that the numbers are the same."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.registry import USER_PREFIX
from zcube.progress import Progress
from zcube.results.contents import INPUTS, StoredInput, StoredPlugin, is_archived
from zcube.results.provenance import package_version
from zcube.results.reader import read_summary
from zcube.results.summary import Summary
from zcube.results.sweep_folder import is_sweep, read_sweep, stored_points
from zcube.runner.experiment import run_scenario
from zcube.runner.fingerprint import file_digest, source_digest
from zcube.runner.loading import load_runnable
from zcube.scenarios.files import relocated
from zcube.scenarios.schema import Scenario
from zcube.studies.search.results import read_search
from zcube.studies.search.runner import run_search
from zcube.studies.sweeps.points import Point
from zcube.studies.sweeps.runner import SweepOptions, run_sweep
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.io.output import folder_name
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.wording import some
from zcube.testbed.plugins.registry import using_plugins
from zcube.testbed.plugins.source_file import SourceFile
from zcube.testbed.plugins.trust import trusting
from zcube.version import DISTRIBUTION

TOLERANCE = 1e-9  # relative; another machine may round differently
MOST_LISTED = 20

Numbers = dict[str, float | None]  # by dotted key


class _Stored(NamedTuple):
    """What a folder lists of itself."""

    folder: Path
    inputs: Sequence[StoredInput]
    plugins: Sequence[StoredPlugin]
    versions: Mapping[str, str]

    @classmethod
    def of_run(cls, folder: Path) -> "_Stored":
        summary = read_summary(folder)
        routed = {label for plugin in summary.plugins for label in plugin.routes}
        for label, fabric in summary.fabrics.items():
            if fabric.policy.startswith(USER_PREFIX) and label not in routed:  # release 0.1.0 kept no code
                name = fabric.policy.removeprefix(USER_PREFIX)
                raise InputError(
                    f"{folder}: it does not hold the function {name} that routed {label}; "
                    f"use `zcube run {folder / 'scenario.yaml'} --policy {label}=FILE.py:{name}`"
                )
        return cls(folder, summary.inputs, summary.plugins, summary.versions)

    def scenario(self, name: str = "scenario.yaml") -> Scenario:
        """With its files checked against their hashes."""
        places = {(self.folder / stored.file).absolute(): self._find(stored) for stored in self.inputs}
        return relocated(load_runnable(self.folder / name), lambda file: places.get(file, file))

    def functions(self) -> dict[str, UserChoice]:
        return {
            label: UserChoice.in_file(f"{self.folder / (plugin.file or '')}:{name}")
            for plugin in self.plugins
            for label, name in plugin.routes.items()
        }

    def _find(self, stored: StoredInput) -> Path:
        """A file that was too large to be copied may also be put into inputs/."""
        places = [self.folder / stored.file, self.folder / INPUTS / Path(stored.file).name]
        found = [place for place in places if place.is_file()]
        if same := next((place for place in found if file_digest(place)[1] == stored.sha256), None):
            return same.absolute()
        raise InputError(
            f"{found[0] if found else places[0]} {'has changed' if found else 'is missing'}; the run read "
            f"{stored.bytes:,} bytes with the SHA-256 {stored.sha256}. Put that file at {places[1]}"
        )


class _Pair(NamedTuple):
    """The numbers of one run, before and after."""

    prefix: str
    before: Numbers
    after: Numbers
    real_packets: bool = False


def rerun(
    folder: Path, out: Path | None, overwrite: bool, trust: bool, jobs: int, progress: Progress
) -> dict[str, Any]:
    out = out or Path("results", f"{folder_name(folder.resolve().name)}-rerun-{datetime.now():%Y%m%d-%H%M%S}")
    if out.resolve() == folder.resolve():
        raise InputError(f"{out} holds the results that are to be checked; give another --out")
    with trusting(trust):
        if is_sweep(folder):
            pairs = _rerun_sweep(folder, _unused(out, "points"), trust, jobs, progress)
        elif (folder / "search.json").is_file():
            pairs = _rerun_search(folder, _unused(out, "points"), trust, jobs, progress)
        else:
            stored = _Stored.of_run(folder)
            with _plugins_of([stored], trust):
                summary = run_scenario(stored.scenario(), None, out, overwrite, progress, stored.functions()).summary
            pairs = [_pair("", read_summary(folder), summary)]
    return {"folder": str(out), **_verdict(pairs)}


def _unused(out: Path, subfolder: str) -> Path:
    if (out / subfolder).exists():
        raise InputError(f"{out} holds finished points, which would not be run again; give --out a new folder")
    return out


def _rerun_sweep(folder: Path, out: Path, trust: bool, jobs: int, progress: Progress) -> list[_Pair]:
    sweep, listed = read_sweep(folder), stored_points(folder)
    if not listed:
        raise InputError(f"{folder}: none of its points has finished, so there is nothing to run again")
    stored = [_Stored.of_run(point.folder) for point in listed]
    with _plugins_of(stored, trust):
        points = [Point(old.settings, run.scenario(), run.functions()) for old, run in zip(listed, stored, strict=True)]
        again = run_sweep(points, out, SweepOptions(sweep["metrics"], sweep["baseline"], jobs=jobs), progress)
    if failures := again["failures"]:
        raise MachineError(f"{len(failures)} of {len(points)} points failed. The first failure: {failures[0]['why']}")
    return [
        _pair(f"{point}: ", read_summary(old.folder), read_summary(out / point.folder))
        for old, point in zip(listed, points, strict=True)
    ]


def _rerun_search(folder: Path, out: Path, trust: bool, jobs: int, progress: Progress) -> list[_Pair]:
    search = read_search(folder)
    stored = _Stored(folder, search.inputs, search.plugins, search.versions)
    files = {key: folder / file for key in ("prices", "site") if (file := getattr(search.options, key))}
    with _plugins_of([stored], trust):
        again = run_search(
            [stored.scenario(name) for name in search.scenario_files],
            search.options.model_copy(update=files),
            out,
            None,
            jobs,
            progress,
        )
    before, after = (
        dict(_numbers({design.spec: design.as_dict() for design in one.designs})) for one in (search, again)
    )
    return [_Pair("", before, after)]


def _plugins_of(runs: Sequence[_Stored], trust: bool) -> AbstractContextManager[None]:
    """Check that the runs' code is here. Their files are run only if the user trusts them."""
    for earlier in {run.versions.get(DISTRIBUTION) for run in runs} - {package_version()}:
        remark(f"These results were made by {DISTRIBUTION} {earlier}, and this is {package_version()}.")
    files: dict[Path, StoredPlugin] = {}
    for run in runs:
        for plugin in run.plugins:
            if plugin.package and not plugin.file and not plugin.routes:
                _check_package(plugin.package)
            elif not is_archived(plugin.file or ""):
                what = some([*plugin.names, *(f"function {name}" for name in plugin.routes.values())])
                raise InputError(f"{run.folder}: it does not hold the code of the {what}, so it cannot be run again")
            else:
                files[run.folder / (plugin.file or "")] = plugin
    # Each point of a sweep has its own copies, so only those that differ need to be read.
    distinct = {source_digest(SourceFile.read(file)): file for file in reversed(files)}
    if distinct and not trust:
        listed = some(list(map(str, distinct.values())))
        raise InputError(f"these results need their own Python code; read {listed}, and then give --trust")
    for digest, file in distinct.items():
        if digest != files[file].sha256:
            remark(f"{file} has changed since the run.")
    named = {plugin.sha256 for plugin in files.values() if plugin.names}
    return using_plugins(file for file in distinct.values() if files[file].sha256 in named)


def _check_package(requirement: str) -> None:
    name, _, wanted = requirement.partition("==")
    try:
        if (found := version(name)) != wanted:
            remark(f"These results were made with {name} {wanted}, and this is {found}.")
    except PackageNotFoundError:
        raise InputError(f"these results need a plug-in from the package {requirement}; install it") from None


def _pair(prefix: str, before: Summary, after: Summary) -> _Pair:
    old, new = (dict(_numbers({"fabrics": one.as_dict()["fabrics"], "study": one.study})) for one in (before, after))
    if before.versions.get(DISTRIBUTION) == "0.1.0":  # its intervals had Student's t to four digits only
        old = {key: value for key, value in old.items() if "ci95" not in key}
    return _Pair(prefix, old, new, before.engine_info.abilities.real_packets)


def _numbers(value: object, key: str = "") -> Iterator[tuple[str, float | None]]:
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(inner, f"{key}.{name}" if key else str(name))
    elif not isinstance(value, str):
        yield key, value  # type: ignore[misc]


def _verdict(pairs: Sequence[_Pair]) -> dict[str, Any]:
    """Real packets never give the same times twice, so there only the mean completion times are set side by side."""
    compared, differences, measured = 0, [], []
    for prefix, before, after, real_packets in pairs:
        for key, old in before.items():
            row = {"key": prefix + key, "before": old, "after": (new := after.get(key))}
            if real_packets:
                measured += [row] if key.count(".") == 3 and key.endswith(".completion_s.mean") else []
            elif old is not None:  # an earlier release may not have measured it
                compared += 1
                if new is None or not math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=1e-15):
                    differences.append(row)
    return {
        "same": not differences if compared else None,
        "compared": compared,
        "different": len(differences),
        "differences": differences[:MOST_LISTED],
        "real_packets": measured,
    }

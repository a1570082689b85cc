"""Expands a sweep into its points: one for each combination of the varied settings, with each seed."""

import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np

from zcube.controllers.policies.choices.user import UserChoice
from zcube.results.provenance import package_version
from zcube.runner.fingerprint import digest_of, fingerprint
from zcube.runner.loading import load_runnable
from zcube.scenarios.files import input_files, model_paths
from zcube.scenarios.loader import Source, source_file
from zcube.scenarios.overrides import Policies, with_policies
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.yamlfile import parse_yaml

MAX_POINTS = 10_000
_NUMBER = r"\s*(\d{1,15}(?:\.\d{1,15})?)\s*"


@dataclass(frozen=True)
class Point:
    """One run of the scenario. It covers all the fabrics, because they must be emulated at the same scale."""

    settings: dict[str, str]  # the varied settings and their values, as text
    scenario: Scenario
    functions: Mapping[str, UserChoice] = field(default_factory=dict)  # users' own policies, by label
    source: Path | None = None  # the scenario's file
    with_tables: bool = True  # or else only its summary and nodes.csv are kept

    @cached_property
    def name(self) -> str:
        """A hash of everything that decides its result: the scenario, its files, its plug-ins and our version."""
        return digest_of([*fingerprint(self.scenario, self.functions), package_version(), self.with_tables])[:12]

    @property
    def folder(self) -> str:
        return f"points/{self.name}"

    def __str__(self) -> str:
        return _describe(self.settings | {"seed": str(self.scenario.seed)})


def parse_values(text: str) -> list[object]:
    """Parse `a,b,c` or `START:STOP:STEP`. A value that holds commas needs brackets or quotes."""
    if steps := re.fullmatch(":".join([_NUMBER] * 3), text):
        start, stop, step = map(Decimal, steps.groups())
        if not step or not 0 <= (stop - start) / step < MAX_POINTS:
            raise InputError(f"START:STOP:STEP must count upwards, in at most {MAX_POINTS:,} steps")
        return [str(start + index * step) for index in range(int((stop - start) / step) + 1)]
    values: list[object] = parse_yaml(f"[{text.removeprefix('[').removesuffix(']') if _is_one_list(text) else text}]")
    return values


def parse_seeds(text: str) -> int | list[int]:
    """Parse a number of seeds, such as `5`, or a list of seeds, such as `1,5,9` or `1-10`."""
    if re.fullmatch(r"\s*\d{1,9}\s*", text):
        return int(text)
    spans = [re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part) for part in text.strip(", ").split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or not all(0 < len(seeds) <= MAX_POINTS for seeds in ranges):
        raise InputError(f"--seeds {text}: expected how many, like 5, or which, like 1,5,9 or 1-10")
    return [seed for seeds in ranges for seed in seeds]


def make_points(
    source: Source,
    vary: Mapping[str, Sequence[object]],
    seeds: int | Sequence[int],
    settings: Mapping[str, object],
    engine: str | None,
    labels: Sequence[str],
    policies: Policies | None = None,
) -> list[Point]:
    """Return the points ordered by seed, so that a sweep that is interrupted still has whole curves.

    If `seeds` is a number, the seeds count up from the scenario's seed.
    """
    _check_keys(list(vary), [*settings, *(["engine"] if engine else [])])
    if policies and "" in policies and (varied := [key for key in vary if key.lower().rpartition(".")[2] == "policy"]):
        raise InputError(f"--policy would undo {varied[0]}; give it a LABEL=, or leave it out")
    vary = {key: _listed(key, values) for key, values in vary.items()}
    count = math.prod(map(len, vary.values())) * (seeds if isinstance(seeds, int) else len(seeds))
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"this grid has {count:,} points; it needs between 1 and {MAX_POINTS:,}")

    loaded = []
    for values in itertools.product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        as_text = {key: _as_text(value) for key, value in chosen.items()}
        with located(_describe(as_text) or "the sweep"):
            scenario = load_runnable(source, {**settings, **chosen}, engine=engine, labels=labels)
            loaded.append((as_text, *with_policies(scenario, policies or {})))
    files = {str(file) for _, scenario, _ in loaded for file in (*input_files(scenario), *model_paths(scenario))}
    shown = {key: _shown(values, files) for key, values in vary.items()}
    by_setting = []
    for as_text, scenario, functions in loaded:
        as_shown = {key: shown[key][text] for key, text in as_text.items()}
        seed_values = range(scenario.seed, scenario.seed + seeds) if isinstance(seeds, int) else dict.fromkeys(seeds)
        seeded = [scenario.model_copy(update={"seed": int(seed)}) for seed in seed_values]
        by_setting.append([Point(as_shown, variant, functions, source_file(source)) for variant in seeded])
    return [point for same_seed in zip(*by_setting, strict=True) for point in same_seed]


def _listed(key: str, values: object) -> list[object]:
    """From Python they may be in a range, or a numpy array."""
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    listed = [value.item() if isinstance(value, np.generic) else value for value in listed]
    if not listed or len(set(map(_as_text, listed))) < len(listed):
        raise InputError(f"{key}: expected a list of different values, like 0.2,0.5,0.8")
    return listed


def _check_keys(varied: Sequence[str], fixed: Sequence[str]) -> None:
    """Refuse a key that would undo another. Keys are applied in order, and their letter case does not matter."""
    for index, key in enumerate(varied):
        name = key.lower()
        if name == "seed":
            raise InputError("the seed cannot be varied like a setting, as results are averaged over it; use --seeds")
        if name in map(str.lower, fixed):
            raise InputError(f"{key} is both set and varied; either set it or vary it")
        for earlier in (*fixed, *varied[:index]):
            if earlier.lower() == name:
                raise InputError(f"{earlier} and {key} are one setting, varied twice; give all its values at once")
            if earlier.lower().startswith(f"{name}."):
                raise InputError(f"each value of {key} would undo {earlier}; put --vary {earlier} after --vary {key}")


def _is_one_list(text: str) -> bool:
    return bool(re.fullmatch(r"\[[^\[\]]*\]", text))


def _as_text(value: object) -> str:
    if value is None or isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def _describe(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _shown(values: Sequence[object], files: Iterable[str]) -> dict[str, str]:
    """Each value's text, and how results show it. Of the files' absolute paths they show only the part that differs."""
    texts = list(map(_as_text, values))
    named = [file for file in files if any(file in text for text in texts)]
    if not (paths := [path for path in (*texts, *named) if os.path.isabs(path)]):
        return {text: text for text in texts}
    common = os.path.commonpath(list(map(os.path.dirname, paths)))
    pattern = re.compile("|".join(map(re.escape, sorted(paths, key=len, reverse=True))))
    shown = [pattern.sub(lambda path: os.path.relpath(path[0], common), text) for text in texts]
    return dict(zip(texts, shown if len(set(shown)) == len(texts) else texts, strict=True))

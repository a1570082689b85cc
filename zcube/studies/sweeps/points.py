"""The points of a sweep."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from zcube.results.provenance import package_version
from zcube.runner.loading import load_runnable
from zcube.scenarios.loader import input_files
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.yamlfile import parse_yaml

MAX_POINTS = 10_000
_NUMBER = r"\s*(\d{1,15}(?:\.\d{1,15})?)\s*"


@dataclass(frozen=True)
class Point:
    """One run of the scenario, on all its fabrics, since they must share a scale."""

    settings: dict[str, str]  # those that vary, as text
    scenario: Scenario
    name: str  # the same exactly when everything that decides its result is the same

    def __str__(self) -> str:
        return _described(self.settings | {"seed": str(self.scenario.seed)})


def parse_values(text: str) -> list[object]:
    """`a,b,c`, or `START:STOP:STEP`. A value that holds commas needs brackets or quotes."""
    if steps := re.fullmatch(":".join([_NUMBER] * 3), text):
        start, stop, step = map(Decimal, steps.groups())
        if not step or not 0 <= (stop - start) / step < MAX_POINTS:
            raise InputError(f"START:STOP:STEP must count upwards, in at most {MAX_POINTS:,} steps")
        return [str(start + turn * step) for turn in range(int((stop - start) / step) + 1)]
    values: list[object] = parse_yaml(f"[{text.removeprefix('[').removesuffix(']') if _one_list(text) else text}]")
    return values


def parse_seeds(text: str) -> int | list[int]:
    """How many, or which: `1,5,9` or `1-10`."""
    if re.fullmatch(r"\s*\d{1,9}\s*", text):
        return int(text)
    spans = [re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part) for part in text.strip(", ").split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or not all(0 < len(own) <= MAX_POINTS for own in ranges):
        raise InputError(f"--seeds {text}: expected how many, like 5, or which, like 1,5,9 or 1-10")
    return [seed for own in ranges for seed in own]


def make_points(
    source: str | Path,
    vary: Mapping[str, Sequence[object]],
    seeds: int | Sequence[int],
    settings: Mapping[str, object],
    engine: str | None,
    labels: Sequence[str],
) -> list[Point]:
    """Seed by seed, so that a sweep cut short has whole curves. A number of seeds counts from the scenario's."""
    for key, values in vary.items():
        if key.lower() == "seed":
            raise InputError("seeds are what the bands are made from; give them with --seeds")
        if key in settings or (key.lower() == "engine" and engine):
            raise InputError(f"{key} is both set and varied; keep one")
        if isinstance(values, str) or not values or len(set(map(_as_text, values))) < len(values):
            raise InputError(f"{key}: expected a list of different values, like 0.2,0.5,0.8")
    count = math.prod(map(len, vary.values())) * (seeds if isinstance(seeds, int) else len(seeds))
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"this grid has {count:,} points; it needs between 1 and {MAX_POINTS:,}")

    by_setting = []
    digests: dict[Path, str] = {}
    for values in itertools.product(*vary.values()):
        shown = dict(zip(vary, map(_as_text, values), strict=True))
        with located(_described(shown) or "the sweep"):
            scenario = load_runnable(
                source, {**settings, **dict(zip(vary, values, strict=True))}, engine=engine, labels=labels
            )
        files = [digests.get(path) or digests.setdefault(path, _digest(path)) for path in input_files(scenario)]
        own_seeds = range(scenario.seed, scenario.seed + seeds) if isinstance(seeds, int) else dict.fromkeys(seeds)
        seeded = [scenario.model_copy(update={"seed": seed}) for seed in own_seeds]
        by_setting.append([Point(shown, own, _name(own, files)) for own in seeded])
    return [point for same_seed in zip(*by_setting, strict=True) for point in same_seed]


def _one_list(text: str) -> bool:
    return bool(re.fullmatch(r"\[[^\[\]]*\]", text))


def _as_text(value: object) -> str:
    return (
        json.dumps(value, default=str, ensure_ascii=False)
        if value is None or isinstance(value, list | dict)
        else str(value)
    )


def _described(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _name(scenario: Scenario, files: list[str]) -> str:
    return hashlib.sha256(json.dumps([scenario.as_yaml(), files, package_version()]).encode()).hexdigest()[:12]

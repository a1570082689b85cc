"""Reads what a sweep's folder says of itself and of its points."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.swap import recover_before_reading

FORMAT = 1

_DAMAGED = "this is not what `zcube sweep` wrote, or it is damaged; run the sweep's command again"


class StoredPoint(NamedTuple):
    settings: dict[str, str]  # the varied ones
    folder: Path


def is_sweep(folder: Path) -> bool:
    recover_before_reading(folder)
    return (folder / "sweep.json").is_file()


def read_sweep(folder: Path) -> dict[str, Any]:
    """Its sweep.json, with the keys that earlier releases did not write."""
    with located(str(file := folder / "sweep.json")):
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] != FORMAT:
                raise InputError(f"this release reads format {FORMAT}, not {stored['format']}; upgrade zcube-testbed")
            if stored["status"] == "running":
                raise InputError("this sweep is running, or was killed; run its command again to finish it")
            _ = stored["varied"].keys(), list(stored["metrics"])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(_DAMAGED) from error
    return {"baseline": None, "ratios": [], "warnings": [], "figures": [], **stored}


def stored_points(folder: Path, each_row: bool = False) -> list[StoredPoint]:
    """The finished points that sweep.csv lists. A point has a row there for each fabric and case."""
    keys = read_sweep(folder)["varied"]
    with located(str(file := folder / "sweep.csv")):
        try:
            with file.open(encoding="utf-8-sig", newline="") as text:
                rows = [
                    (re.fullmatch(r"points/\w+", row["folder"])[0], *(row[key].removeprefix("'") for key in keys))  # type: ignore[index]
                    for row in csv.DictReader(text)
                ]
        except (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
            raise InputError(_DAMAGED) from error
    listed = rows if each_row else dict.fromkeys(rows)
    return [StoredPoint(dict(zip(keys, values, strict=True)), folder / name) for name, *values in listed]

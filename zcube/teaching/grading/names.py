"""How well the name of a file that was handed in matches a name that the lab asks for."""

import re
from enum import IntEnum
from pathlib import PurePosixPath

from zcube.teaching.lab import Lab
from zcube.teaching.record import RECORD
from zcube.testbed.io.csvfile import normal

_ALSO_SAVED_AS = {".yaml": (".yml",), ".yml": (".yaml",), ".csv": (".xlsx", ".xls", ".ods", ".tsv")}
_COPY_ENDING = re.compile(r"(?:-\d+| ?\(\d+\)| -? ?copy(?: \d+)?)+$")


class Match(IntEnum):
    """From the best to the worst. The examples are for wiring.py."""

    SAME = 0
    COPY = 1  # Wiring (2).py, wiring.py.txt
    CONTAINS = 2  # my_wiring.py
    SAME_TYPE = 3  # lab1.py
    NONE = 4


def match(lab: Lab, name: str, wanted: str) -> Match:
    if name == wanted:
        return Match.SAME
    (stem, suffix), (wanted_stem, wanted_suffix) = _split(name), _split(wanted)
    suffixes = (wanted_suffix, *_ALSO_SAVED_AS.get(wanted_suffix, ()))
    if suffix in (".txt", *suffixes) and _split(stem)[1] in suffixes:  # an editor has added its own suffix
        stem, suffix = _split(stem)
    stem = _COPY_ENDING.sub("", stem)
    if normal(stem) == normal(wanted_stem) and suffix in (*suffixes, ".txt", ""):
        return Match.COPY
    if suffix not in (*suffixes, ".txt") or stem + suffix in map(str.lower, (*lab.starter_names, RECORD)):
        return Match.NONE
    of_this_type = [other for other in lab.hand_in if other.endswith(wanted_suffix)]
    if contained := [other for other in of_this_type if normal(_split(other)[0]) in normal(stem)]:
        # One name may contain another, as unavoidable does avoidable.
        return Match.CONTAINS if max(contained, key=len) == wanted else Match.NONE
    return Match.SAME_TYPE if suffix in suffixes else Match.NONE


def best_match(lab: Lab, name: str) -> Match:
    """With any file of the lab."""
    return Match.SAME if is_record(name) else min(match(lab, name, wanted) for wanted in lab.hand_in)


def is_record(name: str) -> bool:
    stem, suffix = _split(name)
    return _COPY_ENDING.sub("", stem) + suffix == RECORD


def _split(name: str) -> tuple[str, str]:
    path = PurePosixPath(name.lower())
    return path.stem, path.suffix

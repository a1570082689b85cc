"""Lists the built-in labs in order, and finds a lab by its name, its number or its folder."""

from pathlib import Path

from zcube.teaching.lab import SETTINGS, Lab
from zcube.testbed.errors import InputError, suggest

NAMES = ("wiring", "routing", "collisions", "pauses", "repair", "dcqcn", "budget")
_UNWEIGHTED_WHEN_SHARED = NAMES[:5]


def built_in(name: str) -> Lab:
    return Lab.in_folder(Path(__file__).with_name("labs") / name, name in _UNWEIGHTED_WHEN_SHARED)


def find_lab(given: str) -> Lab:
    """A built-in name wins over a folder of the same name, which can be given as ./NAME."""
    for number, name in enumerate(NAMES, 1):
        if given.lower() in (name, str(number), f"lab{number}"):
            return built_in(name)
    if Path(given, SETTINGS).is_file():
        return Lab.in_folder(Path(given))
    if Path(given).is_dir():
        raise InputError(f"the folder {given} is not a lab, since it has no {SETTINGS}; give the lab's name first")
    raise InputError(f"there is no lab '{given}'; {suggest(given, NAMES)}")

"""Lists the labs in order, and copies their starter files."""

from pathlib import Path

from zcube.teaching import collisions, pauses, repair, routing, wiring
from zcube.teaching.checks import HANDOUTS, Lab
from zcube.testbed.errors import InputError, suggest
from zcube.testbed.io.output import staged, write_bytes

LABS = {lab.name: lab for lab in (wiring.LAB, routing.LAB, collisions.LAB, pauses.LAB, repair.LAB)}


def find_lab(name: str) -> Lab:
    """Returns the lab that has this name or number."""
    for number, lab in enumerate(LABS.values(), 1):
        if name.lower() in (lab.name, str(number), f"lab{number}"):
            return lab
    raise InputError(f"there is no lab '{name}'; {suggest(name, LABS)}")


def start(lab: Lab, folder: Path) -> list[str]:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; give a new folder, so that no work is lost")
    with staged(folder) as fresh:
        for file in filter(Path.is_file, (HANDOUTS / lab.name).iterdir()):
            write_bytes(fresh / file.name, file.read_bytes())
        lab.prepare(fresh)
    return sorted(entry.name for entry in folder.iterdir())

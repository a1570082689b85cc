"""Runs a built-in scenario for a diagram."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zcube


@contextmanager
def results_of(scenario: str, engine: str, *fabrics: str) -> Iterator[zcube.Results]:
    """The results exist only inside the `with` block."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, scenario)
        zcube.run(scenario, out=folder, engine=engine, fabrics=fabrics)
        yield zcube.load(folder)


def paths_in(cell: str) -> list[list[str]]:
    """Split a cell of the column `paths` of transfers.csv into the nodes of each queue pair's path."""
    return [path.split(">") for path in cell.split()]

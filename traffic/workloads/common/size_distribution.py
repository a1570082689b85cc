"""Distributions of flow sizes, and the reader of their files: those of HPCC, htsim, pFabric and Homa, or a table."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.csvfile import NoHeader, Row, Table, find_heading
from zcube.testbed.io.numerals import NumberColumn
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.textfile import fields_by_line, open_lines
from zcube.testbed.io.units import parse_size

MAX_POINTS = 100_000
PFABRIC_PACKET_BYTES = 1460

COLUMNS = {
    "size": ("bytes", "size", "size_bytes", "flow_size", "flow_size_bytes"),
    "cdf": ("cdf", "cumulative", "cumulative_percent", "cumulative_probability", "cumulative_share", "percentile"),
}

_NUMBER = re.compile(r"\d+[.,]?\d*([eE][-+]?\d\d?)?%?|\.\d+")
_EXAMPLE = "each line is a size in bytes and the share of flows up to it, like 4000 0.5"


class SizeDistribution(NamedTuple):
    """Between two points, sizes are uniform, as in HPCC's generator. The first point's share all has that size."""

    sizes_bytes: tuple[float, ...]
    shares: tuple[float, ...]  # of the flows that are no larger; the last is 1

    @classmethod
    def through(cls, points: Sequence[tuple[float, float]]) -> "SizeDistribution":
        """`points` are sizes with cumulative shares, which end at 1 or at 100."""
        for (size, share), (next_size, next_share) in itertools.pairwise(points):
            if next_size < size or next_share < share:
                raise InputError(
                    f"after {size:g} at {share:g} comes {next_size:g} at {next_share:g}; "
                    "list the sizes in rising order, each with the share of flows up to it"
                )
        sizes, shares = zip(*points, strict=True)
        if not any(abs(shares[-1] / whole - 1) < 1e-3 for whole in (1, 100)):
            raise InputError(
                f"the last share is {shares[-1]:g}, not 1 or 100; is the list cut short, or not cumulative?"
            )
        if not 1 <= sizes[-1] <= 1e15:
            raise InputError(f"the largest size is {sizes[-1]:g} bytes; it must be between 1 and 1000TB")
        return cls(sizes, tuple(share / shares[-1] for share in shares))

    @property
    def mean_bytes(self) -> float:
        sizes, shares = np.array(self)
        return float(sizes[0] * shares[0] + np.diff(shares) @ (sizes[1:] + sizes[:-1]) / 2)

    def quantiles(self, shares: Sequence[float]) -> NDArray[np.int64]:
        return np.asarray(np.interp(shares, self.shares, self.sizes_bytes).round().clip(min=1), np.int64)


# Web search in Alizadeh et al., "Data Center TCP", SIGCOMM 2010, as tabulated for HPCC (Li et al., SIGCOMM 2019).
WEB_SEARCH = SizeDistribution(
    (0, 10e3, 20e3, 30e3, 50e3, 80e3, 200e3, 1e6, 2e6, 5e6, 10e6, 30e6),
    (0, 0.15, 0.2, 0.3, 0.4, 0.53, 0.6, 0.7, 0.8, 0.9, 0.97, 1),
)


def is_size_distribution(head: Sequence[str]) -> bool:
    """Whether a file that begins with these lines has the columns of one, or only rising pairs of numbers."""
    with suppress(InputError):
        return bool(Table(iter(head), COLUMNS))
    if not (pairs := pairs_of_numbers(head)):
        return False
    sizes, shares = np.array([[float(cell.replace(",", ".").rstrip("%")) for cell in pair] for pair in pairs]).T
    return bool((np.diff(sizes) >= 0).all() and (np.diff(shares) >= 0).all() and shares[-1] <= 100)


def pairs_of_numbers(head: Sequence[str]) -> list[list[str]]:
    """Empty unless the lines hold several, and nothing else."""
    pairs = [_pair(cells) for _, cells in _plain_rows(head)]
    return (
        pairs if len(pairs) > 1 and all(len(pair) == 2 and all(map(_NUMBER.fullmatch, pair)) for pair in pairs) else []
    )


def read_size_distribution(path: Path, unit_bytes: int | None = None) -> SizeDistribution:
    """`unit_bytes` is what a size with no unit counts."""
    with open_lines(path) as stream:
        lines = list(itertools.islice(stream, MAX_POINTS + 1))
        if len(lines) > MAX_POINTS:
            raise InputError(f"it has over {MAX_POINTS:,} lines; is this a distribution of sizes?")
        try:
            table = Table(iter(lines), COLUMNS)
            rows = list(table.rows(COLUMNS))
            table.remark_on_ignored(table.other_headings(COLUMNS))
        except NoHeader:
            rows = list(_unheaded_rows(lines))
            if not unit_bytes and any(len(cells) == 3 for _, cells in _plain_rows(lines)):
                unit_bytes = PFABRIC_PACKET_BYTES
                remark(f"As in pFabric's files, sizes count packets of {unit_bytes:,} bytes; cdf_unit changes that.")
        if not rows:
            raise InputError(f"it has no sizes; {_EXAMPLE}")
        return SizeDistribution.through([_point(row, unit_bytes or 1) for row in rows])


def _point(row: Row, unit_bytes: int) -> tuple[float, float]:
    with located(f"line {row.line}"):
        (size, unit), (share, percent) = row.quantity("size", whole=True), row.quantity("cdf")
        if percent not in ("", "%"):
            raise InputError(f"the share is {row.cells['cdf']!r:.40}; {_EXAMPLE}")
        return size * (parse_size(f"1{unit}") if unit else unit_bytes), share / 100 if percent else share


def _unheaded_rows(lines: Sequence[str]) -> Iterator[Row]:
    numbered = [(line, _pair(cells)) for line, cells in _plain_rows(lines)]
    for line, cells in numbered:
        if len(cells) != 2 or not cells[0][:1].isdecimal():
            raise InputError(f"line {line}: {' '.join(cells)!r:.60} is not understood; {_EXAMPLE}")
    columns = dict(zip(COLUMNS, zip(*(cells for _, cells in numbered), strict=True), strict=False))
    numbers = {name: NumberColumn(name, ",", cells.__iter__) for name, cells in columns.items()}  # type: ignore[arg-type]
    return (Row(line, dict(zip(COLUMNS, cells, strict=True)), ",", numbers) for line, cells in numbered)


def _plain_rows(lines: Sequence[str]) -> list[tuple[int, list[str]]]:
    """The numbered rows of a file with no delimited header. Some such files begin with the mean, or with headings."""
    rows = [(line, words, cells) for line, words in fields_by_line(iter(lines)) if (cells := _cells(words))]
    if len(rows) > 1:
        _, words, cells = rows[0]
        is_mean = len(cells) == 1 and words == cells  # not a row that has lost a cell, like `100,`
        if is_mean or all(find_heading(cells, known) for known in COLUMNS.values()):
            del rows[0]
    return [(line, cells) for line, _, cells in rows]


def _cells(words: list[str]) -> list[str]:
    """A comma is a delimiter only where nothing else is."""
    text = " ".join(words).replace('"', " ")
    parts = text.split(";") if ";" in text else text.split(",") if len(words) == 1 else text.split()
    return [cell for part in parts if (cell := part.strip(" ,"))]


def _pair(cells: list[str]) -> list[str]:
    """pFabric's files have a 1 between the two."""
    return [cells[0], cells[2]] if len(cells) == 3 and cells[1] == "1" else cells

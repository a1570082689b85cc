"""Reads a table of named columns as people and spreadsheets really save one."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from zcube.testbed.errors import InputError

Columns = Mapping[str, Sequence[str]]  # our name for each column -> the headings it may have

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u00a0\u202f\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)([.,]\d+))?")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class NoHeader(InputError):
    """No row names all the required columns."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    delimiter: str

    def number(self, column: str, whole: bool = False) -> float:
        """A cell as a number that is not negative. A comma may be a decimal mark."""
        text = self.cells[column]
        if text.isdecimal() and len(text) < 20:
            return float(text)
        plain = self._without_grouping(column, whole)
        if self.delimiter != "," or not _GROUPED.fullmatch(plain):
            plain = plain.replace(",", ".")
        if not _PLAIN.fullmatch(plain) or not 0 <= (value := float(plain)) < math.inf:
            raise InputError(f"{column} is {text!r:.40}; it must be a number, zero or more")
        if whole and not value.is_integer():
            raise InputError(f"{column} is {text!r:.40}; it must be a whole number")
        return value

    def _without_grouping(self, column: str, whole: bool) -> str:
        text = self.cells[column]
        if not (grouped := _GROUPED.fullmatch(text)):
            return text
        mark, fraction = grouped[1], grouped[2]
        if mark in ",." and text.count(mark) == 1 and not fraction:
            # One mark before three digits: thousands, or a fraction?
            if self.delimiter == ",":
                thousands = mark == ","
            elif whole and not text.endswith("000"):
                thousands = True
            elif not whole and (mark == "." or self.delimiter == ";"):
                thousands = False
            else:
                raise InputError(
                    f"{column} is {text!r}, which could be {text.replace(mark, '')} or "
                    f"{float(text.replace(mark, '.')):g}; save the file without thousands separators"
                )
            if not thousands:
                return text
        return text.replace(mark, "")


class Table:
    """A table that is read row by row. Only titles above the header, blank rows and `# ` comments are skipped."""

    def __init__(self, lines: Iterator[str], required: Columns) -> None:
        self._lines = lines
        self.commented_rows = 0  # the comments read so far that have a cell for every heading
        self.line, self._delimiter, self.headings = _find_header(lines, required)

    def rows(self, columns: Columns, may_be_empty: Collection[str] = ()) -> Iterator[Row]:
        """The rows, each with a cell for those of `columns` that the table has."""
        headings, delimiter = list(map(normal, self.headings)), self._delimiter
        found = {name: find_heading(self.headings, known) for name, known in columns.items()}
        places = {name: self.headings.index(heading) for name, heading in found.items() if heading is not None}
        for name, place in places.items():
            if headings.count(headings[place]) > 1:
                raise InputError(f"two columns could be {name}; rename or remove one")
        width, first = len(headings), self.headings[0][:1].lower()
        try:
            for cells in csv.reader(self._uncommented(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if len(cells) != width:
                    self._check_width(cells)
                    cells += [""] * (width - len(cells))
                if cells[0][:1].lower() == first and list(map(normal, cells)) == headings:
                    continue  # files that were joined repeat their header
                named = {name: cells[place].strip() for name, place in places.items()}
                if not all(named.values()):
                    if not "".join(cells).strip():
                        continue
                    if empty := [name for name, cell in named.items() if not cell and name not in may_be_empty]:
                        raise InputError(f"line {self.line}: {empty[0]} is empty; fill it in or remove the row")
                yield Row(self.line, named, delimiter)
        except csv.Error as error:
            raise InputError(f"line {self.line}: {error}; check its quotes") from error

    def _check_width(self, cells: list[str]) -> None:
        if "".join(cells[len(self.headings) :]).strip():
            raise InputError(
                f"line {self.line}: {len(cells)} cells under {len(self.headings)} headings; "
                f"put quotes round any cell that holds a {self._delimiter!r}"
            )

    def _uncommented(self) -> Iterator[str]:
        for text in self._lines:
            self.line += 1
            if "#" in text:
                # A full row that starts with # is data unless a space follows: #REF!, or an id such as #12.
                full_row = text.count(self._delimiter) >= len(self.headings) - 1
                if re.match(r"\s*#\s" if full_row else r"\s*#", text):
                    if full_row:
                        self.commented_rows += 1
                    continue
            yield text


def read_rows(lines: Iterator[str], columns: Columns, may_be_empty: Collection[str] = ()) -> Iterator[Row]:
    return Table(lines, columns).rows(columns, may_be_empty)


@lru_cache(maxsize=4096)
def normal(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def find_heading(headings: Iterable[str], known: Sequence[str]) -> str | None:
    """The first of the known headings that is there, as the file spells it."""
    spelled = {normal(heading): heading for heading in headings}
    return next((spelled[name] for name in map(normal, known) if name in spelled), None)


def _find_header(lines: Iterator[str], columns: Columns) -> tuple[int, str, list[str]]:
    fewest_missing, at_line = list(columns), 0
    for number, text in zip(range(1, _MAX_TITLE_LINES + 1), lines, strict=False):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([text[:20_000]], delimiter=delimiter, skipinitialspace=True), [])
            missing = [name for name, known in columns.items() if find_heading(cells, known) is None]
            if not missing:
                return number, delimiter, [cell.strip() for cell in cells]
            if len(missing) < len(fewest_missing):
                fewest_missing, at_line = missing, number
    expected = ",".join(known[0] for known in columns.values())
    if at_line:
        raise NoHeader(f"line {at_line}: no column {columns[fewest_missing[0]][0]}; the header needs {expected}")
    raise NoHeader(f"no header found; the first row must name the columns {expected}")

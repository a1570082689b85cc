"""Reads a table of named columns as people and spreadsheets really save one."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from testbed.errors import InputError

Columns = Mapping[str, Sequence[str]]  # our name for each column -> the headings it may have

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u00a0\u202f\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)([.,]\d+))?")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    delimiter: str

    def number(self, column: str, whole: bool = False) -> float:
        """A cell as a number that is not negative. Where commas do not part the cells, they may be decimal."""
        text = self.cells[column]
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


def read_rows(lines: Iterator[str], columns: Columns) -> Iterator[Row]:
    """The rows under the header. Titles above it, blank rows and `# ` comments are passed over; nothing else is."""
    header_line, delimiter, headings = _find_header(lines, columns)
    places = {name: _place(headings, name, known) for name, known in columns.items()}
    line = header_line

    def uncommented() -> Iterator[str]:
        nonlocal line
        for text in lines:
            line += 1
            # A full row that starts with # is data unless a space follows: #REF!, or an id such as #12.
            full_row = text.count(delimiter) >= len(headings) - 1
            if not re.match(r"\s*#\s" if full_row else r"\s*#", text):
                yield text

    try:
        for cells in csv.reader(uncommented(), delimiter=delimiter, skipinitialspace=True, strict=True):
            cells = [cell.strip() for cell in cells]
            if not any(cells) or (cells[0][:1].isalpha() and list(map(_normal, cells)) == headings):
                continue
            if any(cells[len(headings) :]):
                raise InputError(
                    f"line {line}: {len(cells)} cells under {len(headings)} headings; "
                    f"put quotes round any cell that holds a {delimiter!r}"
                )
            for name, place in places.items():
                if place >= len(cells) or not cells[place]:
                    raise InputError(f"line {line}: {name} is empty; fill it in or remove the row")
            yield Row(line, {name: cells[place] for name, place in places.items()}, delimiter)
    except csv.Error as error:
        raise InputError(f"line {line}: {error}; check its quotes") from error


def _normal(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def _place(headings: list[str], name: str, known: Sequence[str]) -> int:
    heading = next(heading for heading in map(_normal, known) if heading in headings)
    if headings.count(heading) > 1:
        raise InputError(f"two columns could be {name}; rename or remove one")
    return headings.index(heading)


def _find_header(lines: Iterator[str], columns: Columns) -> tuple[int, str, list[str]]:
    fewest_missing, at_line = list(columns), 0
    for number, text in zip(range(1, _MAX_TITLE_LINES + 1), lines, strict=False):
        for delimiter in _DELIMITERS:
            headings = [_normal(cell) for cell in next(csv.reader([text[:20_000]], delimiter=delimiter), [])]
            missing = [name for name, known in columns.items() if set(headings).isdisjoint(map(_normal, known))]
            if not missing:
                return number, delimiter, headings
            if len(missing) < len(fewest_missing):
                fewest_missing, at_line = missing, number
    expected = ",".join(known[0] for known in columns.values())
    if at_line:
        raise InputError(f"line {at_line}: no column {columns[fewest_missing[0]][0]}; the header needs {expected}")
    raise InputError(f"no header found; the first row must name the columns {expected}")

"""A table of text, which the terminal and the pages both show."""

from collections.abc import Sequence
from typing import NamedTuple

from zcube.testbed.io.units import format_time


class TextTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def as_markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join(
            f"| {' | '.join(cell.replace('|', '&#124;').replace('<', '&lt;') for cell in line)} |" for line in lines
        )


class Topic(NamedTuple):
    """A titled part of a page or of the terminal's output: a finding, and the tables that support it."""

    title: str
    finding: str
    tables: Sequence[TextTable]


def time_cell(time_s: float | None) -> str:
    return "–" if time_s is None else format_time(time_s)

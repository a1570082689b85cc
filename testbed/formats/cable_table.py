"""Cables as the rows of a table."""

import re
from collections.abc import Iterator

from zcube.testbed.errors import located
from zcube.testbed.formats.listing import Cable, End
from zcube.testbed.io.csvfile import Row, Table
from zcube.testbed.io.units import parse_rate

ENDS = {
    "a_device": ("a_device", "device_a", "local_device", "device", "from_device"),
    "a_port": ("a_port", "port_a", "local_port", "port", "from_port"),
    "b_device": ("b_device", "device_b", "remote_device", "peer_device", "peer", "neighbour", "neighbor", "to_device"),
    "b_port": ("b_port", "port_b", "remote_port", "peer_port", "neighbour_port", "neighbor_port", "to_port"),
}
_RATE_UNITS = {"rate": "", "rate_gbps": "G", "rate_bps": "bps"}
_RATES = {"rate": ("rate", "speed"), "rate_gbps": ("rate_gbps", "speed_gbps", "gbps"), "rate_bps": ("rate_bps",)}


def read_cable_table(lines: Iterator[str]) -> Iterator[Cable]:
    for row in Table(lines, ENDS).rows(ENDS | _RATES, may_be_empty=_RATES):
        with located(f"line {row.line}"):
            cable = Cable(*ends_in(row), _rate_bps(row), row.line)
        yield cable


def ends_in(row: Row) -> tuple[End, End]:
    a, b = (End(row.cells[f"{side}_device"].lstrip("'"), port_text(row.cells[f"{side}_port"])) for side in "ab")
    return a, b


def port_text(cell: str) -> str:
    """A port's name from a cell. A spreadsheet may have made 7 into 7.0 or 07, or put an apostrophe before text."""
    number = re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", cell)
    return str(int(number[1])) if number else cell.lstrip("'")


def _rate_bps(row: Row) -> float | None:
    for name, unit in _RATE_UNITS.items():
        if text := row.cells.get(name):
            return parse_rate(f"{row.number(name)!r}{unit}" if unit else re.sub(r",(?=\d\d?\D)", ".", text))
    return None

"""A user's own table of times, for whole passes of one instance."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.io.csvfile import Row, Table
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.textfile import open_lines
from zcube.traffic.compute.curves import Curve, Parts
from zcube.traffic.compute.layout import Layout, Phase

MAX_ROWS = 100_000
_LONGEST_S = 1e4
_NOISE = 0.1  # the share by which a measured time may fall as the tokens rise
_REQUIRED = {"phase": ("phase",), "tokens": ("tokens", "batch"), "time_s": ("time_s", "seconds")}
_COLUMNS = _REQUIRED | {"context": ("context", "context_tokens"), "tp": ("tp",)}

_Points = dict[float, dict[float, float]]  # seconds, by context and then by tokens


@dataclass(frozen=True)
class OwnTable:
    path: Path
    curves: dict[tuple[str, int | None], Curve]  # by phase and tp; None stands for any tp

    def parts(self, phase: Phase, layout: Layout, exchanges_played: bool) -> Parts:
        curve = self.curves.get((phase, layout.tp)) or self.curves.get((phase, None))
        if not curve:
            raise InputError(f"{self.path}: it has no {phase} times for a tp of {layout.tp}; add some")
        return Parts(attention=curve)


def read_own_table(path: Path) -> OwnTable:
    points: dict[tuple[str, int | None], _Points] = defaultdict(lambda: defaultdict(dict))
    with open_lines(path) as lines:
        table = Table(lines, _REQUIRED)
        ignored = table.other_headings(_COLUMNS)
        for count, row in enumerate(table.rows(_COLUMNS, may_be_empty=("context", "tp")), 1):
            if count > MAX_ROWS:
                raise InputError(f"it is over the limit of {MAX_ROWS:,} rows; keep fewer points")
            with located(f"line {row.line}"):
                _add_point(points, row, ignored)
        table.remark_on_ignored(ignored)
        return OwnTable(path, {key: _curve(key[0], by_context) for key, by_context in points.items()})


def _add_point(points: dict[tuple[str, int | None], _Points], row: Row, ignored: list[str]) -> None:
    phase = row.cells["phase"].lower()
    if phase not in get_args(Phase):
        raise InputError(f"unknown phase {phase!r:.40}; {suggest(phase, get_args(Phase))}")
    tokens, time_s = row.number("tokens", whole=True), row.number("time_s")
    if not tokens or not 0 < time_s <= _LONGEST_S:
        raise InputError(f"tokens and time_s must be above zero, and time_s at most {_LONGEST_S:,.0f}")
    tp = int(row.number("tp", whole=True)) if row.cells.get("tp") else None
    times_s = points[phase, tp][row.number("context", whole=True) if row.cells.get("context") else 0]
    if times_s.setdefault(tokens, time_s) != time_s:
        other = f", or rename {ignored[0]!r:.40} if it is the context or the tp" if ignored else ""
        raise InputError(f"an earlier row gives another time for the same work; keep one{other}")


def _curve(phase: str, points: _Points) -> Curve:
    for context, times_s in points.items():
        if len(times_s) < 2:
            raise InputError(f"{phase} at a context of {context:,.0f} has one row; add another with other tokens")
        for fewer, more in itertools.pairwise(sorted(times_s)):
            if times_s[more] < (1 - _NOISE) * times_s[fewer]:
                remark(
                    f"{phase.capitalize()} takes less time for {more:,.0f} tokens than for {fewer:,.0f}; check both."
                )
    if phase == "decode" and (smallest := max(map(min, points.values()))) > 1:
        remark(f"Decode's steps below a batch of {smallest:,.0f} are extrapolated, and may be far too short.")
    return Curve(
        {context: (sorted(times_s), [times_s[key] for key in sorted(times_s)]) for context, times_s in points.items()}
    )

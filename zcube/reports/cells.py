"""Figures as the cells of a table, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from zcube.testbed.io.units import format_time


class TextTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def time(time_s: float | None) -> str:
    return "–" if time_s is None else format_time(time_s)


def margin(times_s: dict[str, Any]) -> str:
    return time(round(times_s["mean_ci95"][1] - times_s["mean"], 9) if times_s["mean_ci95"] else None)


def against_fastest(label: str, comparison: dict[str, Any]) -> str:
    if not (gap := comparison["differences"].get(label)):
        return "fastest" if label == comparison["fastest"] else "–"
    digits = 1 if gap["relative"] < 0.1 else 0
    spread = f" ± {100 * (gap['ci95'][1] - gap['relative']):.{digits}f}" if gap["ci95"] else ""
    return f"{gap['relative']:+.{digits}%}{spread}"


def deadlocked(figures: dict[str, Any]) -> bool:
    return bool(figures.get("pfc") and figures["pfc"]["deadlock"])


def verdict(figures: dict[str, Any]) -> str:
    if figures["failure"]:
        return "deadlock" if deadlocked(figures) else "cut short"
    return figures["fidelity"]["verdict"] or "unchecked"


def markdown(grid: TextTable) -> str:
    lines = [grid.headings, ["---"] * len(grid.headings), *grid.rows]
    return "\n".join(
        f"| {' | '.join(cell.replace('|', '&#124;').replace('<', '&lt;') for cell in line)} |" for line in lines
    )

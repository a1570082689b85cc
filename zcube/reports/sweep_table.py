"""A sweep's means as text, for the terminal and the page alike."""

from typing import Any

from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import significant


def sweep_grid(summary: dict[str, Any]) -> TextTable:
    curves = summary["curves"]
    several_cases = len({point["case"] for point in curves}) > 1
    rows = [
        (
            *point["settings"].values(),
            *[point["case"]] * several_cases,
            point["fabric"],
            *(_cell(point[metric]) for metric in summary["metrics"]),
            "degraded" if point["degraded"] else "overloaded" if point["overloaded"] else "",
        )
        for point in curves
    ]
    return TextTable((*summary["varied"], *["case"] * several_cases, "fabric", *summary["metrics"], ""), rows)


def _cell(figure: dict[str, Any] | None) -> str:
    if not figure:
        return "–"
    spread = f" ± {significant(round(figure['ci95'][1] - figure['mean'], 12), 2)}" if figure["ci95"] else ""
    return significant(figure["mean"]) + spread

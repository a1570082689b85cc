"""The table of a sweep's means, which both the terminal and sweep.html show."""

from typing import Any

from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import significant


def sweep_grid(summary: dict[str, Any]) -> TextTable:
    curves = summary["curves"]
    label_keys = ("case", "fabric") if len({point["case"] for point in curves}) > 1 else ("fabric",)
    rows = [
        (
            *point["settings"].values(),
            *(point[key] for key in label_keys),
            *(_cell(point[metric]) for metric in summary["metrics"]),
            "degraded" if point["degraded"] else "overloaded" if point["overloaded"] else "",
        )
        for point in curves
    ]
    return TextTable((*summary["varied"], *label_keys, *summary["metrics"], ""), rows)


def _cell(estimate: dict[str, Any] | None) -> str:
    if not estimate:
        return "–"
    spread = f" ± {significant(round(estimate['ci95'][1] - estimate['mean'], 12), 2)}" if estimate["ci95"] else ""
    return significant(estimate["mean"]) + spread

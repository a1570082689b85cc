"""The table of a sweep's means, which both the terminal and sweep.html show."""

from collections.abc import Mapping
from typing import Any

from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import significant


def sweep_grid(summary: Mapping[str, Any]) -> TextTable:
    curves = summary["curves"]
    label_keys = ("case", "fabric") if len({point["case"] for point in curves}) > 1 else ("fabric",)
    first = summary["metrics"][0]
    ratios = {_place(point): _cell(point[first]) for point in summary["ratios"]}
    rows = [
        (
            *point["settings"].values(),
            *(point[key] for key in label_keys),
            _cell(point[first]),
            *([ratios.get(_place(point), "")] if ratios else []),
            *(_cell(point[metric]) for metric in summary["metrics"][1:]),
            "degraded" if point["degraded"] else "overloaded" if point["overloaded"] else "",
        )
        for point in curves
    ]
    metrics = (first, *([f"÷ {summary['baseline']}"] if ratios else []), *summary["metrics"][1:])
    return TextTable((*summary["varied"], *label_keys, *metrics, ""), rows)


def _place(point: dict[str, Any]) -> tuple[str, ...]:
    return (*point["settings"].values(), point["case"], point["fabric"])


def _cell(estimate: dict[str, Any] | None) -> str:
    if not estimate:
        return "–"
    spread = f" ± {significant(round(estimate['ci95'][1] - estimate['mean'], 12), 2)}" if estimate["ci95"] else ""
    return significant(estimate["mean"]) + spread

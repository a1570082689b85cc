"""Builds sweep.html: a curve for each fabric along the first varied setting, and a panel for each value of the rest."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from zcube.reports import plots
from zcube.reports.canvas import canvas, colour, svg
from zcube.reports.rendering import render
from zcube.reports.sweep_table import sweep_grid
from zcube.testbed.io.output import write_text
from zcube.testbed.model.job import ONLY_CASE

MOST_PANELS = 24
MOST_ROWS = 2000
_COLUMNS = 3


def write_sweep_page(folder: Path, summary: dict[str, Any]) -> None:
    panels: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for point in summary["curves"]:
        title_lines = [f"{key}={value}" for key, value in point["settings"].items()][1:]
        if point["case"] != ONLY_CASE:
            title_lines.append(point["case"])
        panels["\n".join(title_lines)].append(point)
    shown = dict(list(panels.items())[:MOST_PANELS])
    measured = [metric for metric in summary["metrics"] if any(point[metric] for point in summary["curves"])]
    grid = sweep_grid(summary)
    page = render(
        "sweep.html.j2",
        summary=summary,
        figures={metric: _figure(summary, shown, metric) for metric in measured},
        panels_left_out=len(panels) - len(shown),
        grid=grid._replace(rows=grid.rows[:MOST_ROWS]),
    )
    write_text(folder / "sweep.html", page)


def _figure(summary: dict[str, Any], panels: dict[str, list[dict[str, Any]]], metric: str) -> str:
    key, values = next(iter(summary["varied"].items()), ("", [""]))
    labels = list(dict.fromkeys(point["fabric"] for point in summary["curves"]))
    columns = min(_COLUMNS, len(panels))
    rows = math.ceil(len(panels) / columns)
    with canvas(10, 0.5 + 2.8 * rows) as figure:
        cells = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        for axes, (title, points) in zip(cells, panels.items(), strict=False):
            positions = _x_positions(axes, values)
            for index, label in enumerate(labels):
                curve = [(positions[p["settings"].get(key, "")], p) for p in points if p["fabric"] == label]
                _draw_curve(axes, sorted(curve, key=lambda entry: entry[0]), metric, colour(index))
            axes.set(title=title, xlabel=key)
            axes.grid(alpha=0.25)
            if metric.endswith("_s") and not metric.endswith("_per_s"):
                axes.yaxis.set_major_formatter(plots.seconds())
        for axes in cells[len(panels) :]:
            axes.remove()
        cells[0].set_ylim(bottom=0)
        swatches = [cells[0].plot([], [], marker="o", color=colour(index))[0] for index in range(len(labels))]
        figure.legend(swatches, labels, frameon=False, loc="outside upper center", ncols=min(6, len(labels)))
        return svg(figure)


def _x_positions(axes: Axes, values: list[str]) -> dict[str, float]:
    """Return each value's position on the x axis. Values that are not numbers are spaced evenly and labelled."""
    try:
        return {value: float(value) for value in values}
    except ValueError:
        axes.set_xticks(range(len(values)), [value[-24:] for value in values])
        return {value: place for place, value in enumerate(values)}


def _draw_curve(axes: Axes, points: list[tuple[float, dict[str, Any]]], metric: str, shade: str) -> None:
    xs = np.array([x for x, _ in points])
    estimates = [point[metric] or {"mean": math.nan, "ci95": None} for _, point in points]
    means = np.array([estimate["mean"] for estimate in estimates])
    lows, highs = np.array([estimate["ci95"] or (math.nan, math.nan) for estimate in estimates]).reshape(-1, 2).T
    axes.plot(xs, means, marker="o", markersize=4, color=shade)
    axes.fill_between(xs, lows, highs, color=shade, alpha=0.15, linewidth=0)
    axes.vlines(xs, lows, highs, color=shade, alpha=0.4)
    suspect = np.array([point["degraded"] + point["overloaded"] > 0 for _, point in points], dtype=bool)
    axes.plot(xs[suspect], means[suspect], "x", markersize=11, color="#b3261e")

"""A sweep's curves: one for each fabric along the first varied setting, and a panel for each value of the rest."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zcube.reports.canvas import line_style, plain_log_ticks
from zcube.reports.quantities import Quantity, SettingAxis, setting_axis
from zcube.testbed.model.job import ONLY_CASE

MOST_PANELS = 24

Dot = dict[str, Any]  # an entry of sweep.json's curves or ratios

_COLUMNS = 3
_LOG_ABOVE = 20  # the ratio of the largest value to the smallest


def panels_of(dots: Sequence[Dot], on_axes: int, by_fabric: bool = False) -> dict[str, list[Dot]]:
    """By title. The first `on_axes` settings are drawn inside a panel."""
    panels: dict[str, list[Dot]] = defaultdict(list)
    has_cases = any(dot["case"] != dots[0]["case"] for dot in dots)
    for dot in dots:
        lines = [dot["fabric"]] if by_fabric else []
        lines += [f"{_short(key)} = {value}"[-48:] for key, value in dot["settings"].items()][on_axes:]
        panels["\n".join([*lines, dot["case"]] if has_cases and dot["case"] != ONLY_CASE else lines)].append(dot)
    return panels


def _short(key: str) -> str:
    """`workload.load` is `load`, and `fabrics.a.cables` is `a: cables`."""
    block, _, rest = key.partition(".")
    return (
        rest.replace(".", ": ", 1) if rest and block.lower() in ("cluster", "fabrics", "workload", "workloads") else key
    )


def size_in(panels: int) -> tuple[float, float]:
    """A single panel is about as wide as a column of a paper."""
    shown = min(panels, MOST_PANELS)
    return 1.2 + 2.9 * min(_COLUMNS, shown), 0.4 + 2.6 * math.ceil(shown / _COLUMNS)


def grid(figure: Figure, panels: int, sharey: bool) -> list[Axes]:
    shown = min(panels, MOST_PANELS)
    cells = figure.subplots(math.ceil(shown / _COLUMNS), min(_COLUMNS, shown), sharey=sharey, squeeze=False).ravel()
    for axes in cells[shown:]:
        axes.remove()
    return list(cells[:shown])


def draw_curves(
    figure: Figure,
    sweep: Mapping[str, Any],
    panels: Mapping[str, list[Dot]],
    metric: str,
    shown: Quantity,
    ratios: bool,
) -> None:
    key, values = next(iter(sweep["varied"].items()), ("", [""]))
    x_axis = setting_axis(key, values)
    labels = list(dict.fromkeys(dot["fabric"] for dot in sweep["curves"]))
    cells, handles = grid(figure, len(panels), sharey=True), {}
    for axes, (title, dots) in zip(cells, panels.items(), strict=False):
        for index, label in enumerate(labels):
            apart = 0 if x_axis.is_numeric else 0.5 * ((index + 0.5) / len(labels) - 0.5)
            curve = [
                (x_axis.positions[dot["settings"].get(key, "")] + apart, dot) for dot in dots if dot["fabric"] == label
            ]
            if curve:
                style = line_style(index) | ({} if x_axis.is_numeric else {"linestyle": "none", "markersize": 6})
                handles[label] = _draw_curve(axes, sorted(curve, key=lambda entry: entry[0]), metric, shown, style)
        if ratios:
            axes.axhline(1, color="#555555", linewidth=0.8, linestyle="--")
        _label_x(axes, x_axis)
        axes.set_title(title, fontsize=9)
        axes.grid(alpha=0.25)
    for axes in cells[::_COLUMNS]:
        axes.set_ylabel(shown.label, wrap=True)
    _scale_y(
        cells[0],
        [dot[metric]["mean"] / shown.factor for dots in panels.values() for dot in dots if dot[metric]],
        ratios,
    )
    columns = min(len(handles), 3 * min(_COLUMNS, len(cells)))
    figure.legend(list(handles.values()), list(handles), frameon=False, loc="outside upper center", ncols=columns)


def _draw_curve(axes: Axes, dots: list[tuple[float, Dot]], metric: str, shown: Quantity, style: dict[str, Any]) -> Any:
    xs = np.array([x for x, _ in dots])
    estimates = [dot[metric] or {"mean": math.nan, "ci95": None} for _, dot in dots]
    means = np.array([estimate["mean"] for estimate in estimates]) / shown.factor
    lows, highs = np.array([estimate["ci95"] or (math.nan, math.nan) for estimate in estimates]).T / shown.factor
    (line,) = axes.plot(xs, means, **style)
    axes.errorbar(
        xs, means, np.abs([means - lows, highs - means]), fmt="none", color=style["color"], capsize=2, linewidth=0.8
    )
    suspect = np.array([dot["degraded"] + dot["overloaded"] > 0 for _, dot in dots], dtype=bool)
    axes.plot(xs[suspect], means[suspect], "x", markersize=11, color="#b3261e")
    return line


def _label_x(axes: Axes, x_axis: SettingAxis) -> None:
    places = list(x_axis.positions.values())
    if not x_axis.is_numeric:
        names = [value[-24:] for value in x_axis.positions]
        tilted = sum(map(len, names)) > 30
        axes.set_xticks(places, names, rotation=25 if tilted else 0, ha="right" if tilted else "center")
        axes.set_xlim(-0.5, len(places) - 0.5)
    elif x_axis.is_logarithmic:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    if x_axis.is_numeric and len(places) <= 7:
        axes.set_xticks(places, [f"{place:,.6g}" for place in places])
    axes.set_xlabel(x_axis.label)


def _scale_y(axes: Axes, means: list[float], ratios: bool) -> None:
    if min(means) > 0 and max(means) > _LOG_ABOVE * min(means):
        axes.set_yscale("log")
        axes.set_ylim(min(means) / 1.5, max(means) * 1.5)  # an interval may reach below zero
        plain_log_ticks(axes.yaxis)
    elif not ratios:
        axes.set_ylim(bottom=min(0, *means))
    elif axes.get_ylim()[0] < 0 <= min(means):
        axes.set_ylim(bottom=0)

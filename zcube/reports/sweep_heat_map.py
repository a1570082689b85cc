"""A sweep's heat maps: the first two varied settings on the axes, and a panel for each fabric."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from zcube.reports.canvas import plain_log_ticks
from zcube.reports.quantities import Quantity, SettingAxis, setting_axis
from zcube.reports.sweep_curves import Dot, grid
from zcube.testbed.io.wording import significant

_MOST_LABELLED = 8  # values along an axis


def draw_heat_map(
    figure: Figure,
    sweep: Mapping[str, Any],
    panels: Mapping[str, list[Dot]],
    metric: str,
    shown: Quantity,
    ratios: bool,
) -> None:
    settings = {key: setting_axis(key, values) for key, values in list(sweep["varied"].items())[:2]}
    orders = {key: sorted(axis.positions, key=axis.positions.__getitem__) for key, axis in settings.items()}
    means = [dot[metric]["mean"] / shown.factor for dots in panels.values() for dot in dots if dot[metric]]
    scale, cells = _colour_scale(min(means), max(means), ratios), grid(figure, len(panels), sharey=False)
    for axes, (title, dots) in zip(cells, panels.items(), strict=False):
        table = np.full([len(order) for order in orders.values()], np.nan)
        places = {
            tuple(order.index(dot["settings"][key]) for key, order in orders.items()): dot
            for dot in dots
            if dot[metric]
        }
        for place, dot in places.items():
            table[place] = dot[metric]["mean"] / shown.factor
        edges = (np.arange(count + 1) - 0.5 for count in table.shape)
        mesh = axes.pcolormesh(*edges, table.T, cmap="PuOr_r" if ratios else "viridis", norm=scale)
        for place, dot in places.items() if max(table.shape) <= _MOST_LABELLED else ():
            is_dark = np.dot(mesh.to_rgba(table[place])[:3], (0.3, 0.6, 0.1)) < 0.5
            text = significant(float(table[place])) + ("*" if dot["degraded"] + dot["overloaded"] else "")
            axes.text(
                place[0], place[1], text, ha="center", va="center", fontsize=8, color="white" if is_dark else "black"
            )
        for axis, (key, setting) in zip((axes.xaxis, axes.yaxis), settings.items(), strict=True):
            _label(axis, setting, orders[key])
        axes.set_title(title, fontsize=9)
    bar = figure.colorbar(mesh, ax=cells, label=shown.label)
    if isinstance(scale, LogNorm):
        plain_log_ticks(bar.ax.yaxis)


def _colour_scale(lowest: float, highest: float, ratios: bool) -> Normalize:
    """A ratio and its inverse are equally far from the middle."""
    if ratios and lowest > 0:
        reach = max(highest, 1 / lowest, 1.05)
        return LogNorm(1 / reach, reach)
    return LogNorm(lowest, highest) if 0 < 20 * lowest < highest else Normalize(lowest, highest)


def _label(axis: Axis, setting: SettingAxis, order: list[str]) -> None:
    every = -(-len(order) // _MOST_LABELLED)
    names = [f"{setting.positions[value]:,.6g}" if setting.is_numeric else value[-16:] for value in order]
    axis.set_ticks(range(0, len(order), every), names[::every])
    axis.set_label_text(setting.label)

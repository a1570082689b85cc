"""Builds sweep.html, and saves its figures as SVG and PDF."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from zcube.reports.canvas import SavedFigure, canvas, save
from zcube.reports.quantities import Quantity, quantity
from zcube.reports.rendering import render
from zcube.reports.sweep_curves import MOST_PANELS, draw_curves, panels_of, size_in
from zcube.reports.sweep_heat_map import draw_heat_map
from zcube.reports.sweep_table import sweep_grid
from zcube.testbed.io.output import write_text

MOST_ROWS = 2000


def write_sweep_page(folder: Path, sweep: Mapping[str, Any]) -> list[str]:
    """Returns the figures' files."""
    figures = {metric: list(_figures(folder, sweep, metric)) for metric in sweep["metrics"]}
    grid = sweep_grid(sweep)
    page = render(
        "sweep.html.j2",
        summary=sweep,
        figures={metric: drawn for metric, drawn in figures.items() if drawn},
        panels_left_out=max(0, len(panels_of(sweep["curves"], on_axes=1)) - MOST_PANELS),
        grid=grid._replace(rows=grid.rows[:MOST_ROWS]),
    )
    write_text(folder / "sweep.html", page)
    return [file for drawn in figures.values() for figure in drawn for file in figure.files]


def _figures(folder: Path, sweep: Mapping[str, Any], metric: str) -> Iterator[SavedFigure]:
    measured = quantity(metric, [dot[metric]["mean"] for dot in sweep["curves"] if dot[metric]])
    relative = Quantity(f"{measured.name} ÷ {sweep['baseline']}", "", 1)
    kinds = [("", draw_curves, 1), ("-heat-map", draw_heat_map, 2)]
    for ending, draw, on_axes in kinds if len(sweep["varied"]) > 1 else kinds[:1]:
        for dots, shown in ((sweep["curves"], measured), (sweep["ratios"], relative)):
            if any(dot[metric] for dot in dots):
                panels = panels_of(dots, on_axes, by_fabric=on_axes == 2)
                with canvas(*size_in(len(panels))) as figure:
                    draw(figure, sweep, panels, metric, shown, shown is relative)
                    yield save(figure, folder, metric + ("-ratio" if shown is relative else "") + ending)

"""The study's plot of throughput against cost."""

import itertools
from functools import partial
from typing import TYPE_CHECKING

from zcube.testbed.io.units import format_time
from zcube.traffic.workloads.base.report import DrawnPlot
from zcube.traffic.workloads.moe.study_results import CostStudy, StudyRow

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def pareto_plot(study: CostStudy) -> DrawnPlot:
    """Return a plot with one panel for each cluster size and each limit on the time per output token."""
    sizes = sorted({row.gpus for row in study.rows})
    return DrawnPlot(0.6 + 2.6 * len(sizes), partial(_draw, study, sizes))


def _draw(study: CostStudy, sizes: list[int], figure: "Figure") -> None:
    rows = sorted(study.rows + study.swept, key=lambda row: row.usd_per_gpu)
    limits_s = sorted({row.tpot_limit_s for row in rows})
    types = list(dict.fromkeys(row.type for row in study.rows))
    panels, curves = figure.subplots(len(sizes), len(limits_s), squeeze=False), {}
    for axes, (gpus, limit_s) in zip(panels.flat, itertools.product(sizes, limits_s), strict=True):
        shown = [row for row in rows if row.gpus == gpus and row.tpot_limit_s == limit_s and row.batch]
        axes.plot(*_points([row for row in shown if row.pareto]), color="#d9dde3", linewidth=7)
        for label, kind in {row.fabric: row.type for row in shown}.items():
            line, colour = [row for row in shown if row.fabric == label], f"C{types.index(kind)}"
            (curves[kind],) = axes.plot(*_points(line), ".-", color=colour, linewidth=1, markersize=4)
            axes.plot(*_points([row for row in line if row.link_share == 1]), "o", color=colour)
        axes.set(title=f"{gpus} GPUs, within {format_time(limit_s)}", xlabel="cost per GPU with network, $1,000")
        axes.set_ylim(bottom=0)
    for axes in panels[:, 0]:
        axes.set_ylabel("tokens/s per GPU")
    figure.legend(list(curves.values()), list(curves), frameon=False, loc="outside upper center", ncols=len(types))


def _points(rows: list[StudyRow]) -> tuple[list[float], list[float]]:
    return [row.usd_per_gpu / 1000 for row in rows], [row.tokens_per_s_per_gpu for row in rows]

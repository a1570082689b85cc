"""Slowdown by flow size, at P50, P95 and P99."""

import math
from collections.abc import Mapping

from matplotlib.ticker import EngFormatter, LogLocator

from zcube.reports.canvas import canvas, line_style, plain_log_ticks, svg
from zcube.testbed.statistics.slowdown import FlowSlowdown


def slowdown_by_size(fabrics: Mapping[str, FlowSlowdown]) -> str:
    with canvas(10, 3.4) as figure:
        panels = figure.subplots(1, 3, sharey=True)
        for axes, name in zip(panels, ("p50", "p95", "p99"), strict=True):
            curves = []
            for index, slowdown in enumerate(fabrics.values()):
                sizes = [group.max_bytes for group in slowdown.by_size]
                values = [getattr(group, name) or math.nan for group in slowdown.by_size]
                curves += axes.plot(sizes, values, **line_style(index))
            axes.axhline(1, color="#555555", linewidth=0.8, linestyle=":")
            axes.set(title=name.upper(), xlabel="flow size", xscale="log", yscale="log")
            axes.xaxis.set_major_formatter(EngFormatter(unit="B"))
            axes.minorticks_off()
            if sizes[-1] < 100 * sizes[0]:
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.grid(alpha=0.25)
        plain_log_ticks(panels[0].yaxis)
        panels[0].set_ylabel("slowdown (× the time alone)")
        figure.legend(curves, list(fabrics), frameon=False, loc="outside upper center", ncols=min(6, len(fabrics)))
        return svg(figure)

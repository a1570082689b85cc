"""Each fabric's deepest queues, beside the rates of its slowest transfers."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from zcube.reports.canvas import canvas, svg
from zcube.reports.plots import seconds
from zcube.results.rows import RateRow, RunRows

_QUEUES = 3
_TRANSFERS = 6  # as many as there are colours


def queues_and_rates(fabrics: Mapping[str, RunRows]) -> str:
    with canvas(10, 0.4 + 2.1 * len(fabrics)) as figure:
        panels = figure.subplots(len(fabrics), 2, squeeze=False)
        for (queue_axes, rate_axes), (label, rows) in zip(panels, fabrics.items(), strict=True):
            _draw_queues(queue_axes, rows)
            _draw_rates(rate_axes, rows.rates or ())
            queue_axes.set_title(label, loc="left", fontweight="bold")
            for axes, meaning, unit in ((queue_axes, "queued", "B"), (rate_axes, "delivered", "b/s")):
                axes.set_ylim(bottom=0)
                axes.set_ylabel(meaning)
                axes.locator_params("x", nbins=5)
                axes.xaxis.set_major_formatter(seconds())
                axes.yaxis.set_major_formatter(EngFormatter(unit=unit))
                axes.grid(alpha=0.25)
                if axes.get_legend_handles_labels()[1]:
                    axes.legend(frameon=False, fontsize=7, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
        return svg(figure)


def _draw_queues(axes: Axes, rows: RunRows) -> None:
    if not (queues := rows.queues):
        return
    sampled = (port for port in rows.ports if port.tier != "nic" and port.port in queues.queued_bytes)
    for port in sorted(sampled, key=lambda port: -(port.peak_queued_bytes or 0))[:_QUEUES]:
        axes.plot(queues.times_s, queues.queued_bytes[port.port], linewidth=1, label=f"{port.node} → {port.peer}")


def _draw_rates(axes: Axes, rates: Sequence[RateRow]) -> None:
    for _, samples in itertools.islice(itertools.groupby(rates, lambda row: row.id), _TRANSFERS):
        rows = list(samples)
        times_s = [rows[0].start_s, *(row.end_s for row in rows)]
        rates_bps = np.array([rows[0].delivered_bps, *(row.delivered_bps for row in rows)])
        axes.step(times_s, rates_bps, where="pre", linewidth=1, label=f"{rows[0].src} → {rows[0].dst}")

"""The report's plots, as SVG to be placed in the page."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.ticker import EngFormatter, Formatter, LogLocator, NullFormatter, PercentFormatter
from numpy.typing import NDArray

from zcube.reports.canvas import canvas, colour, svg
from zcube.traffic.workloads.base.report import CdfPlot, Plot, StackedBarPlot

HEAT_MAP_PORTS = 14
TIMELINE_PORTS = 24

PauseSpans = dict[str, list[tuple[float, float, float]]]  # by port: each span's start, its length, and the time paused

_CURVE_POINTS = 400
_TIME_BINS = 300
_PART_COLOURS = ("#8c96a3", "#56b4e9", "#e69f00", "#d55e00")


@dataclass(frozen=True)
class QueueHistory:
    times_s: NDArray[np.float64]
    names: list[str]
    queued_bytes: NDArray[np.float64]  # sample × port


def seconds() -> Formatter:
    return EngFormatter(unit="s")


def percentages() -> Formatter:
    return PercentFormatter(1)


def draw(plot: Plot) -> str:
    """A plot that a workload has described."""
    if isinstance(plot, CdfPlot):
        return _cdf_plot(*plot)
    if isinstance(plot, StackedBarPlot):
        return _stacked_bars(plot.bars, plot.parts, plot.x_label, percentages() if plot.shares else seconds())
    with canvas(10, plot.height_in) as figure:
        plot.draw(figure)
        return svg(figure)


def _cdf_plot(durations_s: Mapping[str, Sequence[float]], x_label: str, y_label: str, ideal_s: Sequence[float]) -> str:
    """What never ended is infinite, so its curve stops short of the top. `ideal_s` may be empty."""
    with canvas(10, 3.3) as figure:
        axes = figure.subplots()
        curves, names = [], list(durations_s)
        for index, values in enumerate(durations_s.values()):
            curves += axes.step(*_cdf(values), where="post", color=colour(index), linewidth=1.8)
        if ideal_s:
            curves += axes.step(*_cdf(ideal_s), where="post", color="#555555", linestyle="--", linewidth=1.2)
            names.append("ideal (non-blocking)")
        figure.legend(curves, names, frameon=False, loc="outside right center")
        ended_s = ideal_s or [time_s for values in durations_s.values() for time_s in values if time_s < np.inf]
        if ended_s and max(ended_s) > 30 * min(ended_s):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(ended_s) < 1e5 * min(ended_s) else (1,)))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xlim(left=0)
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1.02))
        axes.xaxis.set_major_formatter(seconds())
        axes.yaxis.set_major_formatter(percentages())
        axes.grid(alpha=0.25)
        return svg(figure)


def _stacked_bars(bars: Mapping[str, Sequence[float]], parts: Sequence[str], meaning: str, formatter: Formatter) -> str:
    with canvas(10, 1.0 + 0.3 * len(bars)) as figure:
        axes = figure.subplots()
        lefts = np.zeros(len(bars))
        for part, shade, widths in zip(parts, itertools.cycle(_PART_COLOURS), np.array(list(bars.values())).T):
            axes.barh(range(len(bars)), widths, left=lefts, label=part, color=shade)
            lefts += widths
        axes.set_yticks(range(len(bars)), list(bars))
        axes.invert_yaxis()
        axes.set_xlabel(meaning)
        axes.xaxis.set_major_formatter(formatter)
        figure.legend(frameon=False, loc="outside upper center", ncols=len(parts))
        return svg(figure)


def queue_heat_map(histories: Mapping[str, QueueHistory], events_s: Mapping[str, Sequence[float]]) -> str:
    """Each fabric's deepest queues, on one time axis and one colour scale, with a line at each event."""
    end_s = max(float(history.times_s[-1]) for history in histories.values())
    deepest = max(history.queued_bytes.max() for history in histories.values())
    scale = PowerNorm(0.5, 0, deepest)  # one very deep queue must not hide the others
    rows = {label: (history.names, _binned(history, end_s).T) for label, history in histories.items()}
    return _strips(rows, end_s, "magma_r", scale, "queued", EngFormatter(unit="B"), events_s)


def link_use_map(fabrics: Mapping[str, tuple[list[str], NDArray[np.float64], NDArray[np.float64]]]) -> str:
    """Each fabric has the names of some ports, the edges of its intervals, and the loads by port and interval."""
    end_s = max(float(times_s[-1]) for _, times_s, _ in fabrics.values())
    middles_s = (np.arange(_TIME_BINS) + 0.5) * end_s / _TIME_BINS
    rows = {
        label: (names, np.pad(loads, ((0, 0), (0, 1)))[:, np.searchsorted(times_s, middles_s) - 1])
        for label, (names, times_s, loads) in fabrics.items()
    }
    return _strips(rows, end_s, "YlOrRd", Normalize(0, 1), "share of the link's rate", percentages(), {})


def pause_timeline(fabrics: Mapping[str, PauseSpans]) -> str:
    """For each port, the share of each moment for which it was paused."""
    end_s = max(sum(pause[:2]) for spans in fabrics.values() for pauses in spans.values() for pause in pauses)
    edges_s = np.linspace(0, end_s, _TIME_BINS + 1)

    def shares(pauses: list[tuple[float, float, float]]) -> NDArray[np.float64]:
        starts_s, lasts_s, paused_s = np.array(pauses).T
        corners_s = np.column_stack([starts_s, starts_s + lasts_s]).ravel()
        totals_s = np.column_stack([paused_s.cumsum() - paused_s, paused_s.cumsum()]).ravel()
        return np.asarray(np.diff(np.interp(edges_s, corners_s, totals_s)) / np.diff(edges_s))

    rows = {label: (list(spans), np.array(list(map(shares, spans.values())))) for label, spans in fabrics.items()}
    return _strips(rows, end_s, "Purples", Normalize(0, 1), "paused", percentages(), {})


def _strips(
    fabrics: Mapping[str, tuple[list[str], NDArray[np.float64]]],
    end_s: float,
    colours: str,
    scale: Normalize,
    meaning: str,
    formatter: Formatter,
    events_s: Mapping[str, Sequence[float]],
) -> str:
    """A panel for each fabric, with a named strip of colour along time for each port."""
    heights = [len(names) + 3 for names, _ in fabrics.values()]
    with canvas(10, 0.6 + 0.15 * sum(heights)) as figure:
        panels = figure.subplots(len(fabrics), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (label, (names, cells)) in zip(panels, fabrics.items(), strict=True):
            extent = (0, end_s, len(names) - 0.5, -0.5)
            image = axes.imshow(cells, colours, scale, extent=extent, aspect="auto", interpolation="none")
            for time_s in events_s.get(label, ()):
                axes.axvline(time_s, color=colour(0), linestyle="--")
            axes.set_xlim(0, end_s)
            axes.set_yticks(range(len(names)), names, fontsize=8)
            axes.set_title(label, loc="left", fontweight="bold")
        panels[-1].set_xlabel("time")
        panels[-1].xaxis.set_major_formatter(seconds())
        figure.colorbar(image, ax=list(panels), label=meaning, format=formatter, aspect=40)
        return svg(figure)


def _cdf(values: Sequence[float]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if not len(values):
        return np.zeros(0), np.zeros(0)
    ordered = np.sort(values)
    kept = np.unique(np.linspace(0, len(ordered) - 1, _CURVE_POINTS).round().astype(int))
    return np.append(ordered[0], ordered[kept]), np.append(0, (kept + 1) / len(ordered))


def _binned(history: QueueHistory, end_s: float) -> NDArray[np.float64]:
    """The deepest sample in each bin. A sample holds for its usual interval; idle times have none, and stay empty."""
    grid = np.zeros((_TIME_BINS + 1, len(history.names)))
    held_s = np.minimum(np.diff(history.times_s), 1.5 * np.median(np.diff(history.times_s)))
    for time_s, lasts_s, queued in zip(history.times_s, held_s, history.queued_bytes, strict=False):
        first, last = (int(moment / end_s * _TIME_BINS) for moment in (time_s, time_s + lasts_s))
        cells = grid[first : max(first + 1, last)]
        np.maximum(cells, queued, out=cells)
    return grid[:_TIME_BINS]

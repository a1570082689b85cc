"""The queue and the rates of an incast on the `roce` engine, with PFC alone and with DCQCN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from figures.drawing import Drawing, Point
from figures.runs import results_of

_TITLES = {"pfc-only": "PFC alone", "connectx": "PFC and DCQCN (profile connectx)"}
_END_MS, _BIN_MS = 15, 0.1
_PLOT_WIDTH, _PLOT_HEIGHT = 340, 120


@dataclass(frozen=True)
class _Plot:
    """Axes with time to the right. `ticks` are the labelled values, from zero to the top."""

    left: float
    bottom: float
    ticks: Sequence[int]

    def point(self, time_ms: float, value: float) -> Point:
        return self.left + _PLOT_WIDTH * time_ms / _END_MS, self.bottom - _PLOT_HEIGHT * value / self.ticks[-1]

    def draw(self, drawing: Drawing, heading: str, values: NDArray[np.float64], style: str) -> None:
        drawing.text((self.left, self.bottom - _PLOT_HEIGHT - 18), heading)
        for tick in self.ticks:
            drawing.line([self.point(0, tick), self.point(_END_MS, tick)], "grid")
            drawing.text((self.left - 8, self.point(0, tick)[1]), str(tick), "right small")
        for time_ms in range(0, _END_MS + 1, 5):
            drawing.text((self.point(time_ms, 0)[0], self.bottom + 14), f"{time_ms} ms", "centre small")
        drawing.line(
            [self.point((index + 0.5) * _BIN_MS, value) for index, value in enumerate(values)], f"curve {style}"
        )


def queue_and_rates() -> Drawing:
    with results_of("dcqcn", "roce", *_TITLES) as results:
        queues, rates, fabrics = results.queues, results.rates, results.summary["fabrics"]
    drawing = Drawing(
        450, "PFC alone keeps the link full and the queue deep. DCQCN keeps the queue short, but slows senders"
    )
    for left, (label, title) in zip((50, 470), _TITLES.items(), strict=True):
        drawing.text((left, 22), title, "bold")
        deepest = queues[queues["fabric"] == label].groupby("time_s")["queued_bytes"].max()
        peaks_mb = np.zeros(round(_END_MS / _BIN_MS))
        np.maximum.at(peaks_mb, _bins(deepest.index.to_numpy()), deepest.to_numpy() / 1e6)
        heading = f"Deepest queue, in MB (peak: {fabrics[label]['peak_queue_bytes'] / 1e6:.3g})"
        _Plot(left, 190, (0, 20, 40, 60)).draw(drawing, heading, peaks_mb, "orange")

        rows = rates[rates["fabric"] == label]
        bits = (rows["delivered_bps"] * (rows["end_s"] - rows["start_s"])).to_numpy()
        received_gbps = np.zeros_like(peaks_mb)
        np.add.at(received_gbps, _bins(rows["start_s"].to_numpy()), bits / (_BIN_MS / 1000) / 1e9)
        _Plot(left, 385, (0, 200, 400)).draw(drawing, "Rate into the receiver, in Gb/s", received_gbps, "blue")
    drawing.source("The scenario dcqcn on the roce engine, which is a model")
    return drawing


def _bins(times_s: NDArray[np.float64]) -> NDArray[np.int64]:
    """A time on the edge between two bins belongs to the later one, whatever its rounding error."""
    return (times_s * 1000 / _BIN_MS + 1e-6).astype(np.int64)

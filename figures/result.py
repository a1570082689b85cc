"""The demo's mean completion times, each split into the ideal time and the avoidable delay."""

from figures.drawing import Box, Drawing
from figures.runs import results_of

_CASES = {"rank0": "Case rank0: only rank 0 of each prefill server sends", "all": "Case all: every prefill GPU sends"}
_LEFT, _PIXELS_PER_S, _BAR_HEIGHT = 130, 1400, 22


def completion_times() -> Drawing:
    with results_of("kv-burst", "fluid") as results:
        runs = results.runs
    drawing = Drawing(360, "ZCube is fastest when rank 0 sends, and the fat-tree is fastest when every GPU sends")
    y = 24
    for case, title in _CASES.items():
        drawing.text((14, y), title, "bold")
        for _, run in runs[runs["case"] == case].iterrows():
            y += 31
            mean_s, ideal_s = run["completion_s.mean"], run["ideal_s.mean"]
            drawing.text((_LEFT - 10, y), run["fabric"], "right")
            drawing.box(_bar(y, 0, ideal_s), "pale-blue")
            if mean_s > 1.001 * ideal_s:
                drawing.box(_bar(y, ideal_s, mean_s), "solid-orange")
            drawing.text((_LEFT + _PIXELS_PER_S * mean_s + 8, y), f"{1000 * mean_s:.0f} ms")
        y += 44
    for x, style, meaning in ((_LEFT, "pale-blue", "ideal time"), (_LEFT + 160, "solid-orange", "avoidable delay")):
        drawing.box(Box(x + 17, 305, 34, 16), style)
        drawing.text((x + 42, 305), meaning)
    drawing.source("Mean completion times in the scenario kv-burst, on the fluid engine with seed 1")
    return drawing


def _bar(y: float, from_s: float, to_s: float) -> Box:
    return Box(_LEFT + _PIXELS_PER_S * (from_s + to_s) / 2, y, _PIXELS_PER_S * (to_s - from_s), _BAR_HEIGHT)

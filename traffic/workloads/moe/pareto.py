"""The study's plot of throughput against cost."""

from typing import Any

from zcube.reports.canvas import canvas, colour, svg
from zcube.testbed.io.units import format_time


def pareto_plot(study: dict[str, Any]) -> str:
    rows = sorted(study["rows"] + study["swept"], key=lambda row: row["usd_per_gpu"])
    sizes, limits_s = (sorted({row[key] for row in rows}) for key in ("gpus", "tpot_limit_s"))
    types = list(dict.fromkeys(row["type"] for row in study["rows"]))
    with canvas(10, 0.6 + 2.6 * len(sizes)) as figure:
        panels, curves = figure.subplots(len(sizes), len(limits_s), squeeze=False), {}
        for axes, (gpus, limit_s) in zip(panels.flat, ((n, s) for n in sizes for s in limits_s), strict=True):
            own = [row for row in rows if (row["gpus"], row["tpot_limit_s"]) == (gpus, limit_s) and row["batch"]]
            axes.plot(*_points([row for row in own if row["pareto"]]), color="#d9dde3", linewidth=7)
            for label, kind in {row["fabric"]: row["type"] for row in own}.items():
                line, shade = [row for row in own if row["fabric"] == label], colour(types.index(kind))
                (curves[kind],) = axes.plot(*_points(line), ".-", color=shade, linewidth=1, markersize=4)
                axes.plot(*_points([row for row in line if row["link_share"] == 1]), "o", color=shade)
            axes.set(title=f"{gpus} GPUs, within {format_time(limit_s)}", xlabel="$1,000 a GPU, with its network")
            axes.set_ylim(bottom=0)
        for axes in panels[:, 0]:
            axes.set_ylabel("tokens/s a GPU")
        figure.legend(list(curves.values()), list(curves), frameon=False, loc="outside upper center", ncols=len(types))
        return svg(figure)


def _points(rows: list[dict[str, Any]]) -> tuple[list[float], list[float]]:
    return [row["usd_per_gpu"] / 1000 for row in rows], [row["tokens_per_s_per_gpu"] for row in rows]

"""Draws a search's designs: cost against time, and against the worst failure."""

from collections.abc import Callable, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zcube.reports.canvas import line_style, plain_log_ticks
from zcube.reports.quantities import quantity
from zcube.studies.search.results import DesignResult


def draw_front(figure: Figure, designs: Sequence[DesignResult]) -> None:
    """Designs on the front are filled and numbered. A failure panel is left out if no design belongs in it."""
    unit = quantity("time_s", [min(design.time_s for design in designs)])
    panels: list[tuple[str, str, Callable[[DesignResult], float]]] = [
        ("With every switch up", unit.label, lambda design: design.time_s / unit.factor),
        (
            "Worst failure, if nothing is lost",
            unit.label,
            lambda design: (design.worst_failure.time_s or 0) / unit.factor,
        ),
        (
            "Worst failure, if GPUs are cut off",
            "transfers lost (%)",
            lambda design: 100 * design.worst_failure.lost_share,
        ),
    ]
    panels = [panel for panel in panels if any(map(panel[2], designs))]
    kinds = list(dict.fromkeys(design.type for design in designs))
    for axes, (title, label, value_of) in zip(figure.subplots(1, len(panels), sharex=True), panels, strict=True):
        _draw_designs(axes, designs, kinds, value_of)
        axes.set(title=title, xlabel="cost of the network ($1,000)", ylabel=label, xscale="log", yscale="log")
        plain_log_ticks(axes.yaxis)
        axes.margins(0.1)  # room for the numbers
        axes.grid(alpha=0.25)
    plain_log_ticks(axes.xaxis)
    swatch = partial(axes.plot, [], [], linestyle="none")
    figure.legend(
        [swatch(**line_style(index))[0] for index in range(len(kinds))],
        kinds,
        frameon=False,
        loc="outside upper center",
        ncols=min(8, len(kinds)),
    )


def _draw_designs(
    axes: Axes, designs: Sequence[DesignResult], kinds: list[str], value_of: Callable[[DesignResult], float]
) -> None:
    numbers = {
        design.spec: number for number, design in enumerate((design for design in designs if design.on_front), 1)
    }
    for design in filter(value_of, designs):
        place, style = (design.usd / 1000, value_of(design)), line_style(kinds.index(design.type))
        if design.on_front:
            style["markersize"] = 7
            axes.plot(*place, **style, zorder=3)
            axes.annotate(
                str(numbers[design.spec]), place, xytext=(-4, -9), textcoords="offset points", ha="right", fontsize=8
            )
        else:
            axes.plot(*place, **style, markerfacecolor="none", alpha=0.5)

"""The style that all plots share, and their conversion to SVG for a page."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from zcube.testbed.io.output import make_directory, write_bytes, write_text

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for colour blindness
_MARKERS = "os^Dv<>P"
_STYLE = matplotlib.RcParams(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "zcube",  # otherwise the ids are random, and equal results give different pages
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "text.parse_math": False,  # a label with dollar signs is still just a label
        "axes.prop_cycle": cycler(color=_COLOURS),
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


class SavedFigure(NamedTuple):
    svg: str  # as an element of a page
    width_in: float
    files: tuple[str, str]  # the SVG and the PDF, relative to the page


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    """Each curve has its own marker too, for a page that is printed in grey."""
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4, "linewidth": 1.5}


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 1, 2, 5, 10, or more finely if it spans little. Call it once the data are drawn."""
    low, high = sorted(axis.get_view_interval())
    ratio = high / low
    steps = (1,) if ratio > 1000 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if ratio > 8 else MaxNLocator(6))
    axis.set_major_formatter(StrMethodFormatter("{x:,.6g}"))
    axis.set_minor_locator(NullLocator())


@contextmanager
def canvas(width_in: float, height_in: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text, not matplotlib's
        yield Figure(figsize=(width_in, height_in), layout="constrained")


def svg(figure: Figure) -> str:
    """The figure as an SVG element. Call it inside the figure's `canvas`."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def save(figure: Figure, folder: Path, name: str) -> SavedFigure:
    """Write the figure into the folder's figures/. Call it inside the figure's `canvas`."""
    stem, element, pdf = "figures/" + re.sub(r"[^\w.-]", "-", name), svg(figure), io.BytesIO()
    figure.set_layout_engine("none")  # it has just been laid out
    figure.savefig(pdf, format="pdf", metadata=dict.fromkeys(("Creator", "Producer", "CreationDate")))
    make_directory(folder / "figures")
    write_text(folder / f"{stem}.svg", element)
    write_bytes(folder / f"{stem}.pdf", pdf.getvalue())
    return SavedFigure(element, figure.get_figwidth(), (f"{stem}.svg", f"{stem}.pdf"))

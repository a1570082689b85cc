"""A search's tables, for the terminal and for search.html, and its figure."""

from collections.abc import Sequence
from pathlib import Path

from zcube.studies.search.front import failure_text, short_spec
from zcube.studies.search.results import DesignResult, Search
from zcube.testbed.io.output import write_csv, write_text
from zcube.testbed.io.text_table import TextTable, time_cell
from zcube.testbed.io.wording import dollars


def design_table(designs: Sequence[DesignResult], numbered: bool) -> TextTable:
    rows = [
        (
            f"{number}. {short_spec(design.spec)}" if numbered else short_spec(design.spec),
            f"{design.switches:,}",
            dollars(design.usd),
            time_cell(design.time_s),
            f"{design.worst_failure.switch}: {failure_text(design.worst_failure)}",
            _roce_cell(design),
            *([] if numbered else [short_spec(design.beaten_by or "")]),
        )
        for number, design in enumerate(designs, 1)
    ]
    return TextTable(
        (
            "Design",
            "Switches",
            "Cost",
            "Time",
            "Worst failure",
            "On roce, first seed",
            *([] if numbered else ["Beaten by"]),
        ),
        rows,
    )


def write_search_pages(folder: Path, search: Search) -> list[str]:
    """Write search.csv, search.html and the figure. Returns the figure's files."""
    from zcube.reports.canvas import canvas, save  # matplotlib is slow to load
    from zcube.reports.rendering import render
    from zcube.studies.search.plot import draw_front

    header = "spec type switches usd time_s on_front worst_switch gpus_cut_off lost_share failed_time_s roce_time_s"
    rows = (
        (
            *(design.spec, design.type, design.switches, design.usd, design.time_s, int(design.on_front)),
            *(
                failure.switch,
                failure.gpus_cut_off,
                failure.lost_share,
                failure.time_s,
                design.roce and design.roce.time_s,
            ),
        )
        for design in search.designs
        for failure in [design.worst_failure]
    )
    write_csv(folder / "search.csv", header.split(), rows)
    with canvas(10, 3.8) as figure:
        draw_front(figure, search.designs)
        saved = save(figure, folder, "front")
    others = [design for design in search.designs if not design.on_front]
    tables = {"front": design_table(search.front, numbered=True), "others": design_table(others, numbered=False)}
    write_text(folder / "search.html", render("search.html.j2", search=search, figure=saved, **tables))
    return list(saved.files)


def _roce_cell(design: DesignResult) -> str:
    if not design.roce:
        return ""
    if design.roce.time_s is None or design.roce.change is None:
        return "no time"
    return f"{time_cell(design.roce.time_s)} (fluid {time_cell(design.roce.time_s / (1 + design.roce.change))})"

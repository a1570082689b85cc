"""Collectives, decode steps and the study of cost, as tables of text."""

from typing import Any

from zcube.reports.cells import TextTable, against_fastest, time, verdict
from zcube.testbed.io.units import format_size
from zcube.testbed.io.wording import significant
from zcube.traffic.workloads.moe.study import span

Fabrics = dict[str, dict[str, Any]]


def title(fabrics: Fabrics) -> str | None:
    for figures in fabrics.values():
        if own := figures.get("collective"):
            return f"{own['operation'].capitalize()} of {format_size(own['bytes'])} on {own['ranks']:,} GPUs"
        if own := figures.get("moe"):
            return f"A decode step with {own['batch']:,} requests a GPU{', in overlapping halves' * own['overlap']}"
    return None


def grid(fabrics: Fabrics, comparison: dict[str, Any]) -> TextTable:
    def cells(figures: dict[str, Any]) -> dict[str, str]:
        shown = {}
        if own := figures.get("collective"):
            shown = {"PXN": "on" if own["pxn"] else "off"} if own["operation"] == "all-to-all" else {}
            shown["Time"] = time(own["time_s"])
            for heading, key in (
                ("Algorithm bandwidth", "algorithm_bytes_per_s"),
                ("Bus bandwidth", "bus_bytes_per_s"),
            ):
                shown[heading] = f"{format_size(own[key])}/s" if own[key] else "–"
        elif own := figures.get("moe"):
            shown = {part.capitalize(): time(own[f"{part}_s"]) for part in ("dispatch", "combine")}
            shown |= {"Step": time(own["time_s"]), "Tokens/s/GPU": significant(own["tokens_per_s_per_gpu"])}
        if beside := figures.get("beside_completion_s"):
            shown["Other transfers, mean"] = time(beside["mean"])
        return shown

    rows = {label: cells(figures) for label, figures in fabrics.items()}
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    return TextTable(
        ("Fabric", *headings, "vs fastest", "Verdict"),
        [
            (
                label,
                *(row.get(name, "–") for name in headings),
                against_fastest(label, comparison),
                verdict(fabrics[label]),
            )
            for label, row in rows.items()
        ],
    )


def study_sections(study: dict[str, Any]) -> list[tuple[str, str, list[TextTable]]]:
    """Each one's title, its finding and its tables."""
    rows = [
        (
            f"{row['fabric']}, within {time(row['tpot_limit_s'])}",
            f"{row['batch']:,}{' in halves' * row['overlap']}" if row["batch"] else "none",
            row["held_by"],
            significant(row["tokens_per_s_per_gpu"]),
            f"${row['usd_per_gpu']:,.0f}",
            significant(1000 * row["tokens_per_s_per_usd"]),
        )
        for row in study["rows"]
    ]
    thinner = [
        (
            f"{row['gpus']} GPUs, within {time(row['tpot_limit_s'])}",
            f"{format_size(row['rate_bps'] / 8)}/s",
            span([row]),
        )
        for row in study["thinner"]
    ]
    moved = [
        (
            row["change"],
            ", ".join(f"{kind} {count}" for kind, count in row["winners"].items()) or "–",
            span(row["against_scale_up"]),
        )
        for row in study["sensitivity"]
    ]
    grids = [
        TextTable(("Fabric and limit", "Batch", "Held by", "Tokens/s/GPU", "Cost a GPU", "Tokens/s per $1,000"), rows),
        TextTable(("Scale-up with thinner links", "Best rate", "Gain"), thinner),
        TextTable(
            ("If the assumptions change", "Most cost-effective, and how often", "Switchless against scale-up"), moved
        ),
    ]
    return [("Tokens for a dollar", study["finding"], [own for own in grids if own.rows])]

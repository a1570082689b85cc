"""The claims and their evidence as tables of text."""

import itertools
from collections.abc import Sequence
from typing import Any

from zcube.studies.claims.serving import NAMES
from zcube.testbed.io.text_table import TextTable, time_cell
from zcube.testbed.io.wording import between, signed, significant

Rows = Sequence[dict[str, Any]]


def claims_grid(claims: Rows) -> TextTable:
    keys = ("claim", "published", "measured", "interval", "engine", "assumptions", "status")
    return TextTable([key.capitalize() for key in keys], [[claim[key] for key in keys] for claim in claims])


def evidence(summary: dict[str, Any]) -> dict[str, TextTable]:
    """By title."""
    study = summary["serving"]
    fit = study["fit"]
    values = [
        f"{'fitted' if fitted else 'unfitted'}: {significant(fit[key], 4)}"
        for fitted, key in ((0, "unfitted"), (1, "value"))
    ]
    caps = list(zip(values, study["nic_cap"], strict=True))
    if packets := study["packets"]:
        short = f"{packets['requests']} requests"
        caps.append((f"{short}, fluid", packets["fluid"]))
        caps.append((f"{short}, {packets['engine']} ({', '.join(map(str, packets['verdicts']))})", packets["emulated"]))
    moves = [(f"{row['mapping']}, from {row['baseline']}", row) for row in study["move"]]
    return {
        "From 100 to 200 Gb/s": _changes(fit["key"].removeprefix("workload."), caps),
        "From ROFT to ZCube": _changes("Who sends, and the baseline", moves),
        "Where ZCube wins and loses: throughput / TTFT P99": _map(study["map"]),
        "Sensitivity: throughput / TTFT": _sensitivity(study),
    }


def _changes(heading: str, rows: Sequence[tuple[str, dict[str, Any]]]) -> TextTable:
    def cell(name: str, own: dict[str, Any]) -> str:
        shown = significant if name == "throughput" else time_cell
        interval = f" ({between(*own['ci95'])})" if own["ci95"] else ""
        return f"{shown(own['before'])} → {shown(own['after'])}: {signed(own['change'])}{interval}"

    headings = (heading, "Tokens/s per GPU", "Mean TTFT", "TTFT P99")
    return TextTable(headings, [(title, *(cell(name, row[name]) for name in NAMES)) for title, row in rows])


def map_lines(rows: Rows) -> tuple[list[str], dict[str, list[dict[str, Any]]]]:
    """The map's columns, and the cells of each of its rows."""
    lines = {
        f"{mapping}, {cabling}": sorted(cells, key=lambda cell: cell["baseline"])
        for (mapping, cabling), cells in itertools.groupby(rows, lambda row: (row["mapping"], row["cabling"]))
    }
    return [f"{cell['baseline']}, load {cell['load']}" for cell in next(iter(lines.values()), [])], lines


def _map(rows: Rows) -> TextTable:
    columns, lines = map_lines(rows)
    return TextTable(
        ["Who sends, and cabling", *columns], [(name, *map(_both, cells)) for name, cells in lines.items()]
    )


def _sensitivity(study: dict[str, Any]) -> TextTable:
    baselines = dict.fromkeys(f"{row['mapping']}, from {row['baseline']} (P99)" for row in study["sensitivity"])
    rows = [
        (
            cap["assumption"],
            _both(cap, "ttft_mean"),
            *(_both(row) for row in study["sensitivity"] if row["assumption"] == cap["assumption"]),
        )
        for cap in study["nic_cap_sensitivity"]
    ]
    return TextTable(["Changed", "100 → 200 Gb/s (mean)", *baselines], rows)


def _both(row: dict[str, Any], ttft: str = "ttft_p99") -> str:
    return f"{signed(row['throughput']['change'])} / {signed(row[ttft]['change'])}"

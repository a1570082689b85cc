from pathlib import Path
from typing import Annotated, Any

import typer

from zcube import api
from zcube.commands.options import JsonOption
from zcube.commands.terminal import console, print_json, print_sections
from zcube.testbed.io.text_table import TextTable, Topic, time_cell
from zcube.testbed.io.wording import between, signed

_METRICS = {"completion_s": "transfer", "ttft_s": "TTFT", "tpot_s": "TPOT"}


def compare(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR DIR...", help="Folders that `zcube run` wrote. The first is the baseline."),
    ],
    as_json: JsonOption = False,
) -> None:
    """Set runs side by side: what differed in their settings, and the change in mean times. Needs no root.

    Example: zcube compare results/on-fluid results/on-roce
    """
    found = api.compare(*folders)
    if as_json:
        print_json(found)
        return
    first, *others = found["runs"]
    print_sections([_settings(found), *(_changes(first, run, found["differences"]) for run in others)])
    for text in dict.fromkeys(text for run in found["runs"] for text in run["warnings"]):
        console().print(
            f"{', '.join(run['folder'] for run in found['runs'] if text in run['warnings'])}: {text}", style="red"
        )


def _settings(found: dict[str, Any]) -> Topic:
    rows = [
        (key, *("–" if value is None else str(value)[:60] for value in values))
        for key, values in found["settings"].items()
    ]
    table = TextTable(("Setting", *(run["folder"] for run in found["runs"])), rows)
    return Topic("What differed", "Everything else was the same." if rows else "Nothing.", [table] if rows else [])


def _changes(first: dict[str, Any], run: dict[str, Any], differences: list[dict[str, Any]]) -> Topic:
    changes = [row for row in differences if row["run"] == run["folder"]]
    named = [key for key in ("case", "workload") if len({row[key] for row in changes}) > 1]
    rows = [
        (
            row["fabric"] + ("" if row["baseline_fabric"] == row["fabric"] else f" against {row['baseline_fabric']}"),
            *(row[key] for key in named),
            _METRICS[row["metric"]],
            time_cell(row["baseline_s"]),
            time_cell(row["mean_s"]),
            "–" if row["relative"] is None else signed(row["relative"]),
            between(*row["ci95"]) if row["ci95"] else "–",
            "yes" if row["paired"] else "no",
            "yes" if row["clear"] else "no",
        )
        for row in changes
    ]
    headings = (
        "Fabric",
        *map(str.title, named),
        "Mean time of",
        "Before",
        "After",
        "Change",
        "95% interval",
        "Paired",
        "Clear",
    )
    legend = "A change is clear if it is over 3% and its interval excludes zero. The intervals cover these seeds only."
    if not all(row["paired"] for row in changes):
        legend += " Where the traffic differed, the transfers could not be paired, so the interval is wider."
    title = f"{run['folder']} (engine {run['engine']}) against {first['folder']} (engine {first['engine']})"
    return Topic(title, legend, [TextTable(headings, rows)])

from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import JobsOption, JsonOption, PluginOption, SetOption, pairs
from zcube.commands.terminal import TerminalProgress, console, print_json, print_table


def validate(
    file: Annotated[Path, typer.Argument(help="A table of benchmark results, with a row for each run.")],
    set_: SetOption = None,
    jobs: JobsOption = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict each row of a table of serving benchmarks, and show the errors. Needs no root.

    Example: zcube validate benchmarks.csv --set workload.corrections=false
    """
    from zcube.studies.validation.runner import run_validation, tables
    from zcube.studies.workers import cores

    overrides = pairs("--set", set_, "workload.corrections=false")
    result = run_validation(file, overrides, jobs or cores(), TerminalProgress())
    if as_json:
        print_json(result)
        return
    for table in tables(result):
        console().print()
        print_table(*table)
    sources = "; ".join(dict.fromkeys(row["compute"] for row in result["rows"]))
    console().print(f"\nPredicted on the fluid engine, with a non-blocking fabric. Compute is from {sources}.")

from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import JobsOption, JsonOption, OverwriteOption
from zcube.commands.terminal import TerminalProgress, print_json, print_table
from zcube.testbed.io.remarks import remarks_so_far
from zcube.testbed.io.text_table import time_cell
from zcube.testbed.io.wording import signed, significant


def rerun(
    folder: Annotated[Path, typer.Argument(help="A folder that `zcube run`, `sweep` or `search` wrote.")],
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the code in the folder: its plugins/, or its workload's program.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the results; results/NAME-rerun-TIME if not given.")
    ] = None,
    overwrite: OverwriteOption = False,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run stored results again from their folder alone. Exits 1 if a model's numbers are not the same.

    Example: zcube rerun results/my-idea --trust
    """
    from zcube.studies import rerun
    from zcube.studies.workers import cores

    progress = TerminalProgress()
    found = rerun.rerun(folder, out, overwrite, trust, jobs or cores(), progress)
    if as_json:
        print_json(found | {"remarks": remarks_so_far()})
    else:
        if measured := found["real_packets"]:
            print("Real packets never give quite the same times twice. The mean completion times were:")
            rows = [
                (
                    row["key"].removesuffix(".completion_s.mean").replace("fabrics.", ""),
                    time_cell(row["before"]),
                    time_cell(row["after"]),
                    signed(row["after"] / row["before"] - 1) if row["before"] and row["after"] else "–",
                )
                for row in measured
            ]
            print_table(("Fabric", "Before", "Now", "Change"), rows)
        if found["different"]:
            print(f"{found['different']:,} of {found['compared']:,} numbers differ. These are the first:")
            rows = [
                (row["key"], significant(row["before"], 9), significant(row["after"], 9), "")
                for row in found["differences"]
            ]
            print_table(("Key", "Before", "Now", ""), rows)
        elif found["same"]:
            print(f"All {found['compared']:,} numbers are the same.")
    progress.note(f"\nResults: {found['folder']}")
    if found["different"]:
        raise typer.Exit(1)

from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import JsonOption
from zcube.commands.terminal import console, print_comparison, print_json
from zcube.testbed.errors import MachineError


def report(
    folder: Annotated[Path, typer.Argument(help="A folder that `zcube run` wrote.")], as_json: JsonOption = False
) -> None:
    """Show a finished run's comparison again, and rebuild its report.html. Needs no root.

    Example: zcube report results/my-run
    """
    from zcube.reports.page import write_report
    from zcube.results.reader import read_results

    results = read_results(folder)
    try:
        page = write_report(folder, results)
    except OSError as error:
        raise MachineError(f"{folder}: {error.strerror}; copy the results somewhere that can be written") from error
    if as_json:
        print_json(results.summary.as_dict())
    else:
        print_comparison(results.summary)
    console(stderr=True).print(f"\nReport: {page}")

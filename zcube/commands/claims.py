from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import JobsOption, JsonOption, OverwriteOption, PluginOption
from zcube.commands.terminal import TerminalProgress, console, print_json, print_table


def claims(
    packets: Annotated[
        str | None,
        typer.Option("--packets", "--engine", metavar="ENGINE", help="Repeat the 32-GPU runs on ovs or linux."),
    ] = None,
    assumptions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your assumptions, in the form of zcube/studies/claims/assumptions.yaml."),
    ] = None,
    long: Annotated[
        bool,
        typer.Option("--long", help="Add the runs on roce at 1,024 GPUs, and more conditions. Takes about an hour."),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the results; results/claims-TIME if not given.")
    ] = None,
    overwrite: OverwriteOption = False,
    jobs: JobsOption = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare each published claim with what the testbed measures. Takes some minutes, and needs no root.

    Example: zcube claims --out results/claims
    """
    from zcube.engines.registry import find_engine
    from zcube.studies.claims.runner import run_claims
    from zcube.studies.claims.tables import evidence_tables
    from zcube.studies.workers import cores

    # `--engine fluid` asks for what the command does anyway.
    emulated = packets if packets and find_engine(packets).abilities.real_packets else None
    progress = TerminalProgress()
    summary = run_claims(assumptions, out, overwrite, emulated, jobs or cores(), long, progress)
    if as_json:
        print_json(summary)
    else:
        output = console()
        for title, table in evidence_tables(summary).items():
            output.print(f"\n{title}", style="bold")
            # A mechanism is a sentence, which only the page has room for.
            width = len(table.headings) - (table.headings[-1] == "Mechanism")
            print_table(table.headings[:width], [row[:width] for row in table.rows])
        for claim in summary["claims"]:
            output.print(f"\n{claim['claim']}: {claim['status']}", style="bold")
            output.print(f"  Published: {claim['published']}")
            if claim["measured"] != "–":
                output.print(f"  Measured:  {claim['measured']} ({claim['engine']}; interval {claim['interval']})")
                output.print(f"  Assuming:  {claim['assumptions']}")
            if claim["remark"]:
                output.print(f"  {claim['remark']}")
        if summary["conditions_finding"]:
            output.print(f"\n{summary['conditions_finding']}")
    progress.note(f"\nReport: {Path(summary['folder'], 'claims.html')}")

from pathlib import Path
from typing import Annotated

import typer

from zcube import api
from zcube.commands.options import JsonOption, PluginOption, SetOption, pairs
from zcube.commands.terminal import TerminalProgress, print_json


def export(
    source: Annotated[str, typer.Argument(help="A fabric's spec, or a scenario.")],
    form: Annotated[
        str,
        typer.Option(
            "--format",
            "--to",
            help="A fabric: simai, hpcc, containerlab, ptm, graphml or cables. A workload: hpcc-flows or htsim.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file to write; standard output if not given.")
    ] = None,
    fabric: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Which of a scenario's fabrics; the first if not given.")
    ] = None,
    case: Annotated[str | None, typer.Option(help="Which of a workload's cases; the first if not given.")] = None,
    set_: SetOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a fabric or a workload for another tool. Needs no root.

    Example: zcube export zcube,gpus=32,per_switch=8 --format simai --out zcube.txt
    """
    settings = pairs("--set", set_, "workload.load=0.8")
    done = api.export(source, form, out=out, fabric=fabric, case=case, settings=settings, overwrite=overwrite)
    if as_json:
        print_json(done)
    else:
        print(done["text"] or "", end="")
    for note in done["notes"]:
        TerminalProgress().note(note)

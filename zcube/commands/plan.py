from pathlib import Path
from typing import Annotated

import typer

from zcube import api
from zcube.commands.options import JsonOption, OverwriteOption, PluginOption, SetOption, SpecArgument, pairs
from zcube.commands.terminal import TerminalProgress, print_json, print_sections


def plan(
    spec: SpecArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write; plans/SPEC if not given.")
    ] = None,
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="An edited copy of a plan's prices.yaml.")] = None,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="An edited copy of a plan's site.yaml.")] = None,
    set_: SetOption = None,
    prefix: Annotated[
        str | None,
        typer.Option(metavar="CIDR", help="The network for all addresses; the old plan's or 10.0.0.0/8 if not given."),
    ] = None,
    against: Annotated[str | None, typer.Option(metavar="SPEC", help="Compare the cost with this fabric's.")] = None,
    from_: Annotated[
        str | None, typer.Option("--from", metavar="OLD", help="Migrate from this spec or plan folder.")
    ] = None,
    stages: Annotated[int, typer.Option(min=1, max=64, help="The number of stages in the migration.")] = 4,
    overwrite: OverwriteOption = False,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a fabric's bill of materials, rack layout, cable list, addresses and configs. Needs no root.

    Example: zcube plan zcube,gpus=1024,switch=25.6T --against roft,gpus=1024,switch=25.6T --set rack_kw=60
    """
    from zcube.planning.page import sections

    summary = api.plan(
        spec,
        out=out,
        prices=prices,
        site=site,
        settings=pairs("--set", set_, "rack_kw=60"),
        prefix=prefix,
        against=against,
        migrate_from=from_,
        stages=stages,
        overwrite=overwrite,
    )
    if as_json:
        print_json(summary)
    else:
        print_sections(sections(summary))
    TerminalProgress().note(f"\nPlan: {Path(summary['folder'], 'plan.html')}")

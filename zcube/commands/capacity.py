from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import FabricOption, JobsOption, JsonOption, OverwriteOption, PluginOption, SetOption, pairs
from zcube.commands.terminal import TerminalProgress, print_json, print_sections


def capacity(
    scenario: Annotated[str, typer.Argument(help="A YAML file with a serving workload, or the built-in capacity.")],
    fabric: FabricOption = None,
    set_: SetOption = None,
    seed: Annotated[int | None, typer.Option(help="Replace the scenario's seed, which is the first.")] = None,
    seeds: Annotated[int, typer.Option(help="How many seeds give the intervals.")] = 3,
    split: Annotated[
        bool, typer.Option("--split", help="Also find the best split between prefill and decode.")
    ] = False,
    confirm: Annotated[
        str | None, typer.Option("--confirm", "--engine", metavar="ENGINE", help="Repeat the chosen points on roce.")
    ] = None,
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="Your prices, as for zcube plan.")] = None,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="Your hall, as for zcube plan.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the page; results/NAME-capacity-TIME if not given.")
    ] = None,
    overwrite: OverwriteOption = False,
    jobs: JobsOption = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the highest load that each fabric takes within the SLO, and what a token costs. Needs no root.

    Example: zcube capacity capacity --set workload.slo.ttft_s=10
    """
    from zcube.scenarios.loader import load_scenario

    loaded = load_scenario(scenario, pairs("--set", set_, "workload.slo.ttft_s=10"), seed=seed, labels=fabric or ())

    from zcube.studies.capacity import tables  # slow to load, so a mistake above is reported first
    from zcube.studies.capacity.runner import CapacityOptions, run_capacity
    from zcube.studies.workers import cores

    options, progress = CapacityOptions(seeds, split, confirm, prices, site, jobs or cores()), TerminalProgress()
    found = run_capacity(loaded, Path(scenario).expanduser(), out, overwrite, options, progress)
    if as_json:
        print_json(found.as_dict())
    else:
        print_sections([*tables.further_sections(found), tables.limits(found), tables.answer(found)])
    progress.note(f"\nReport: {Path(found.folder, 'capacity.html')}")

from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import DaskOption, JobsOption, JsonOption, PluginOption, SetOption, pairs
from zcube.commands.terminal import TerminalProgress, print_json, print_sections


def search(
    scenarios: Annotated[list[str], typer.Argument(help="YAML files, or built-in names. Their fabrics are not used.")],
    switch: Annotated[str, typer.Option(metavar="RATE", help="The switch that every design is made of, like 12.8T.")],
    gpus: Annotated[int | None, typer.Option(help="The cluster's size; the scenarios' own if not given.")] = None,
    topology: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Search only this topology. Repeatable.")
    ] = None,
    set_: SetOption = None,
    candidates: Annotated[int, typer.Option(help="How many designs to try on fluid, at most.")] = 120,
    finalists: Annotated[int, typer.Option(help="How many of the best to run on roce.")] = 6,
    seeds: Annotated[int, typer.Option(help="How many seeds give a design's time.")] = 3,
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="Your prices, as for zcube plan.")] = None,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="Your hall, as for zcube plan.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the results. Runs already there are not repeated.")
    ] = None,
    scheduler: DaskOption = None,
    jobs: JobsOption = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search the topologies' settings for the Pareto front of cost, time and the worst failure. Needs no root.

    Example: zcube search kv-burst-256 --gpus 256 --switch 12.8T
    """
    from zcube.studies.search.page import design_table
    from zcube.studies.search.runner import load_search, run_search
    from zcube.studies.workers import cores

    given: dict[str, object] = {"switch": switch, "topologies": topology or (), "prices": prices, "site": site}
    given |= {"candidates": candidates, "finalists": finalists, "seeds": seeds}
    loaded, options = load_search(scenarios, pairs("--set", set_, "workload.load=0.8"), gpus, given)
    progress = TerminalProgress()
    found = run_search(loaded, options, out, scheduler, jobs or cores(), progress)
    if as_json:
        print_json(found.as_dict())
    else:
        print_sections([("The Pareto front", found.finding, [design_table(found.front, numbered=True)])])
    for text in (*found.warnings, *(f"{row['spec']} could not be run: {row['why']}" for row in found.failures)):
        progress.note(text)
    if found.exhausted:
        progress.note("The search stopped before its limit, because it found no new design.")
    progress.note(f"\nReport: {Path(found.folder, 'search.html')}")

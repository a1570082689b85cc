from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import (
    DaskOption,
    EngineOption,
    FabricOption,
    JobsOption,
    JsonOption,
    PluginOption,
    PoliciesOption,
    SetOption,
    TrustOption,
    pairs,
    policies_by_label,
)
from zcube.commands.terminal import TerminalProgress, print_json, print_table
from zcube.testbed.errors import InputError, MachineError, advising_fluid, located
from zcube.testbed.io.remarks import remarks_so_far
from zcube.testbed.io.wording import counted
from zcube.testbed.plugins.trust import trusting

MOST_WARNINGS = 8


def sweep(
    scenario: Annotated[str, typer.Argument(help="A YAML file, or a built-in name.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="A setting and its values: a,b,c or START:STOP:STEP. Repeatable; curves run along the first.",
        ),
    ] = None,
    seeds: Annotated[str, typer.Option(help="A number of seeds, or a list such as 1,5,9 or 1-10.")] = "3",
    engine: EngineOption = None,
    fabric: FabricOption = None,
    set_: SetOption = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Plot this column of sweep.csv. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to put the results. Points already there are not repeated."),
    ] = None,
    policy: PoliciesOption = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="LABEL|KEY=VALUE", help="What the ratios are to; the first fabric if not given."),
    ] = None,
    scheduler: DaskOption = None,
    jobs: JobsOption = None,
    trust: TrustOption = False,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a scenario over a grid of settings and seeds. To resume after an interruption, repeat the command.

    Example: zcube sweep serving --engine fluid --vary workload.load=0.3:0.9:0.2 --vary cluster.nic=100G,400G
    """
    from zcube.reports.sweep_table import sweep_grid
    from zcube.scenarios.overrides import resolve_policies
    from zcube.studies.sweeps.points import make_points, parse_seeds, parse_values

    grid = {}
    for given in vary or ():
        ((key, values),) = pairs("--vary", [given], "workload.load=0.2,0.5").items()
        if key in grid:
            raise InputError(f"{key} is varied twice; give all its values at once")
        with located(f"--vary {key}"):
            grid[key] = parse_values(values)
    settings = pairs("--set", set_, "workload.load=0.8")
    policies = resolve_policies(policies_by_label(policy))
    points = make_points(scenario, grid, parse_seeds(seeds), settings, engine, fabric or (), policies)

    from zcube.studies.sweeps.runner import (  # slow to load, so a mistake above is reported first
        SweepOptions,
        run_sweep,
    )
    from zcube.studies.workers import cores

    progress = TerminalProgress()
    with advising_fluid(), trusting(trust):
        summary = run_sweep(points, out, SweepOptions(metric or (), baseline, scheduler, jobs or cores()), progress)
    if as_json:
        print_json(summary)
    else:
        print(f"\n{summary['scenario']}: engine {' and '.join(summary['engines'])}, means over the seeds ± 95%\n")
        print_table(*sweep_grid(summary))
    for remark in summary["remarks"]:
        # Those were printed as they were made, with the paths that the user gave.
        if not any(shown.endswith(remark) for shown in remarks_so_far()):
            progress.note(remark)
    for warning in summary["warnings"][:MOST_WARNINGS]:
        progress.note(f"{warning['text']} ({len(warning['points'])} of {counted(summary['points'], 'point')})")
    if left_out := summary["warnings"][MOST_WARNINGS:]:
        progress.note(f"The page has {counted(len(left_out), 'more warning')}.")
    progress.note(f"\nTable: {Path(summary['folder'], 'sweep.csv')}\nCurves: {Path(summary['folder'], 'sweep.html')}")
    if failures := summary["failures"]:
        raise MachineError(
            f"{len(failures)} of {summary['points']} points failed; repeat the command to try them again. "
            f"The first failure: {failures[0]['why']}"
        )

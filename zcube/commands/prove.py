import typer

from zcube import api
from zcube.commands.options import JsonOption, PlanArgument, PluginOption
from zcube.commands.terminal import print_json


def prove(plan_dir: PlanArgument, plugin: PluginOption = None, as_json: JsonOption = False) -> None:
    """Boot a small plan from its configs, with FRR, and trace every pair's paths. Exits 1 on faults.

    It runs the plan's scripts as root, so give it only a plan that you trust.

    Example: sudo zcube prove plans/hall-a
    """
    found = api.prove(plan_dir)
    if as_json:
        print_json(found)
    elif found["faults"]:
        print(
            *found["faults"], f"Not proven. Checked {found['paths_checked']:,} of {found['paths']:,} paths.", sep="\n"
        )
    else:
        print(f"Proven: {found['pairs']:,} pairs of GPUs talk over their {found['paths']:,} planned paths.")
    if found["faults"]:
        raise typer.Exit(1)

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import (
    EngineOption,
    FabricOption,
    JsonOption,
    LiveOption,
    LivePortOption,
    OverwriteOption,
    PluginOption,
    PoliciesOption,
    SetOption,
    TrustOption,
    pairs,
    policies_by_label,
)
from zcube.commands.terminal import TerminalProgress, print_comparison, print_json
from zcube.testbed.errors import advising_fluid
from zcube.testbed.plugins.trust import trusting


def run(
    scenario: Annotated[
        str,
        typer.Argument(
            help="A YAML file, or a built-in name: "
            "kv-burst, serving, incast, ecmp-collision, transpose, pfc-victim, transports, placement, leaf-failure, "
            "dcqcn, capacity, miswired, training, moe, moe-switchless, kv-burst-256, kv-burst-1024, "
            "kv-burst-4096, mooncake, web-search."
        ),
    ],
    engine: EngineOption = None,
    fabric: FabricOption = None,
    seed: Annotated[int | None, typer.Option(help="Replace the scenario's seed.")] = None,
    set_: SetOption = None,
    policy: PoliciesOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put the results; results/NAME-TIME if not given.")
    ] = None,
    overwrite: OverwriteOption = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if any run is degraded.")] = False,
    trust: TrustOption = False,
    live: LiveOption = False,
    live_port: LivePortOption = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send a scenario's traffic over each of its fabrics, and compare them.

    Example: zcube run kv-burst --set workload.load=0.8
    """
    from zcube.runner.loading import load_runnable
    from zcube.scenarios.overrides import resolve_policies, with_policies

    overrides = pairs("--set", set_, "workload.load=0.8")
    loaded = load_runnable(scenario, overrides, engine=engine, seed=seed, labels=fabric or ())
    loaded, functions = with_policies(loaded, resolve_policies(policies_by_label(policy)))

    from zcube.runner.experiment import run_scenario  # slow to load, so a mistake above is reported first

    progress = TerminalProgress()
    with ExitStack() as stack:
        view = None
        if live or live_port is not None:
            from zcube.commands.watching import watching

            view = stack.enter_context(watching(loaded, live_port, progress))
        with advising_fluid(), trusting(trust), progress.showing_status("Building the fabrics and the traffic"):
            source = Path(scenario).expanduser()
            folder, summary = run_scenario(loaded, source, out, overwrite, progress, functions, view)
            if view:
                view.finish(folder)
        if as_json:
            print_json(summary.as_dict())
        else:
            print_comparison(summary)
        progress.note(f"\nReplay: zcube view {shlex.quote(str(folder))}\nReport: {folder / 'report.html'}")
        fabrics = summary.fabrics
        if degraded := [label for label in fabrics if fabrics[label].fidelity.verdict == "degraded"]:
            progress.note(f"These runs are degraded, so do not trust their times: {', '.join(degraded)}.")
    miswired = any(result.cabling and result.cabling.faults for result in fabrics.values())
    deadlocked = any(run.deadlocked for result in fabrics.values() for run in result.cases.values())
    if (strict and degraded) or miswired or deadlocked:
        raise typer.Exit(1)
